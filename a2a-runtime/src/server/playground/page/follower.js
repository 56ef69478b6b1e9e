// The open task, kept up to date by one stream at a time.

import { RpcError } from "./client.js";
import { messageOf } from "./dom.js";

const TASK_NOT_FOUND = -32001;
const UNSUPPORTED_OPERATION = -32004;

/** @param {Task} task */
export function isPaused(task) {
  return /_(INPUT|AUTH)_REQUIRED$/.test(task.status.state);
}

/** @param {Task} task */
export function hasEnded(task) {
  return /_(COMPLETED|FAILED|CANCELED|REJECTED)$/.test(task.status.state);
}

export class Follower {
  /** @type {Task | undefined} */
  task;
  /** Why the task is not shown, or no longer followed. */
  problem = "";
  /** An approver sees the pause, and nothing of the task once they have answered. */
  isHandedOver = false;
  #stream = new AbortController();

  /**
   * @param {import("./client.js").Client} client
   * @param {() => void} onChange
   */
  constructor(client, onChange) {
    this.client = client;
    this.onChange = onChange;
  }

  /**
   * Starts or answers a task. If the server refuses, this throws and the open task is followed as before.
   * @param {Message} message
   * @returns {Promise<TaskStatus | undefined>} The status with which the stream opens.
   */
  async send(message) {
    const stream = new AbortController();
    const events = this.client.stream("SendStreamingMessage", { message }, stream.signal);
    const task = (await events.next()).value?.task;
    if (!task) throw new Error("The server sent no task.");
    const { status } = task;
    this.#replace(stream);
    this.#show(task);
    void this.#follow(task.id, stream.signal, events);
    return status;
  }

  /** @param {string} id Empty to close the task. */
  async open(id) {
    const { signal } = this.#replace(new AbortController());
    if (!id) return this.#show(undefined);
    try {
      this.#show(await this.client.call("GetTask", { id }, signal));
      void this.#follow(id, signal, []);
    } catch (error) {
      if (!signal.aborted) this.#show(undefined, messageOf(error));
    }
  }

  async cancel() {
    const id = this.task?.id;
    try {
      const task = await this.client.call("CancelTask", { id });
      if (id !== this.task?.id) return;
      this.#stream.abort();
      this.#show(task);
    } catch (error) {
      this.#show(this.task, messageOf(error));
    }
  }

  /** @param {AbortController} stream */
  #replace(stream) {
    this.#stream.abort();
    return (this.#stream = stream);
  }

  /**
   * @param {string} id
   * @param {AbortSignal} signal
   * @param {AsyncIterable<StreamEvent> | StreamEvent[]} events
   */
  async #follow(id, signal, events) {
    try {
      await this.#read(events, signal);
      // A send's stream closes at a pause, which someone else may answer.
      if (this.task && !hasEnded(this.task)) await this.#subscribe(id, signal);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof RpcError && error.code === TASK_NOT_FOUND)) {
        this.#show(this.task, `The stream broke off (${messageOf(error)}). Open the task again to follow it.`);
      } else if (this.task && !isPaused(this.task)) {
        this.isHandedOver = true;
        this.onChange();
      }
    }
  }

  /**
   * @param {string} id
   * @param {AbortSignal} signal
   */
  async #subscribe(id, signal) {
    try {
      await this.#read(this.client.stream("SubscribeToTask", { id }, signal), signal);
    } catch (error) {
      const endedMeanwhile = error instanceof RpcError && error.code === UNSUPPORTED_OPERATION;
      if (!endedMeanwhile) throw error;
      this.#show(await this.client.call("GetTask", { id }, signal));
    }
    if (this.task && !hasEnded(this.task)) throw new Error("closed by the server");
  }

  /**
   * @param {AsyncIterable<StreamEvent> | StreamEvent[]} events
   * @param {AbortSignal} signal
   */
  async #read(events, signal) {
    for await (const event of events) {
      signal.throwIfAborted();
      this.#show(event.task ?? (this.task && apply(this.task, event)));
    }
    signal.throwIfAborted();
  }

  /** @param {Task | undefined} task */
  #show(task, problem = "") {
    this.task = task;
    this.problem = problem;
    this.isHandedOver = false;
    this.onChange();
  }
}

/**
 * @param {Task} task
 * @param {StreamEvent} event
 */
function apply(task, { statusUpdate, artifactUpdate }) {
  if (statusUpdate) {
    task.status = statusUpdate.status;
    const evidence = statusUpdate.metadata?.evidence;
    // One item as it happens, or the whole list at a pause or the end.
    if (Array.isArray(evidence)) task.metadata = { ...statusUpdate.metadata, evidence };
    else if (evidence) task.metadata = { ...task.metadata, evidence: [...(task.metadata?.evidence ?? []), evidence] };
  }
  if (artifactUpdate) {
    const { artifact, append } = artifactUpdate;
    const artifacts = (task.artifacts ??= []);
    const index = artifacts.findIndex(({ artifactId }) => artifactId === artifact.artifactId);
    if (index < 0) artifacts.push(artifact);
    else if (append) artifact.parts.forEach((part) => artifacts[index].parts.push(part));
    else artifacts[index] = artifact;
  }
  return task;
}
