// The open task, kept up to date.
//
// A browser has only six connections to a server, for all of its tabs together. So a stream is held only while a step
// is sending something. At any other time the task is polled, which also outlasts a restart of the server.

import { RpcError } from "./client.js";
import { messageOf } from "./dom.js";
import { untilNextLook } from "./polling.js";
import { effectOf, factsOf, hasEnded, isRunning, roleIn } from "./standing.js";

const TASK_NOT_FOUND = -32001;
const UNSUPPORTED_OPERATION = -32004;
const POLL_INTERVAL = 1000;
const LONGEST_SILENCE = 2000;

export class Follower {
  /** @type {Task | undefined} */
  task;
  /** Why the task is not shown, or may be out of date. */
  problem = "";
  #following = new AbortController();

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
   * @returns {Promise<Task>} The task with which the stream opens.
   */
  async send(message) {
    const stream = new AbortController();
    const events = this.client.stream("SendStreamingMessage", { message }, stream.signal);
    const { task = undefined, message: reply = undefined } = (await events.next()).value ?? {};
    if (!task && !reply) throw new Error("The server sent no task.");
    const signal = this.#restart();
    // A direct reply has no task, and is shown like one that has ended.
    const status = { state: "TASK_STATE_COMPLETED", message: reply };
    const opening = task ?? { id: "", contextId: reply?.contextId ?? "", status };
    this.#show({ ...opening });
    if (task) void this.#follow(task.id, signal, { events, stream });
    return opening;
  }

  /** @param {string} id Empty to close the task. */
  open(id) {
    const signal = this.#restart();
    this.#show(undefined);
    if (id) void this.#follow(id, signal);
  }

  async cancel() {
    const id = this.task?.id;
    try {
      const task = await this.client.call("CancelTask", { id });
      if (id !== this.task?.id) return;
      this.#restart();
      this.#show(task);
    } catch (error) {
      this.#show(this.task, messageOf(error));
    }
  }

  #restart() {
    this.#following.abort();
    return (this.#following = new AbortController()).signal;
  }

  /**
   * @param {string} id
   * @param {AbortSignal} signal
   * @param {Stream} [sent] The stream of the message that has led here.
   */
  async #follow(id, signal, sent) {
    let [stream, isStale] = [sent, true];
    while (!signal.aborted) {
      let began = performance.now();
      try {
        if (stream) {
          await this.#read(stream, signal);
          // A stream leaves messages out of the history, and those come with a pause or the end.
          [stream, began, isStale] = [undefined, performance.now(), !this.task || !isRunning(this.task)];
        }
        const task = await this.#look(id, isStale, signal);
        if (task && hasEnded(task)) return;
        [stream, isStale] = [task && isRunning(task) && !document.hidden ? this.#subscribe(id) : undefined, false];
      } catch (error) {
        if (signal.aborted || !this.#canRecover(error)) return;
        [stream, began, isStale] = [undefined, performance.now(), true];
      }
      if (!stream) await untilNextLook(POLL_INTERVAL, began, signal);
    }
  }

  /**
   * @param {string} id
   * @param {boolean} isStale
   * @param {AbortSignal} signal
   * @returns {Promise<Task | undefined>} The task, if it has been shown anew.
   */
  async #look(id, isStale, signal) {
    if (!isStale && this.task) {
      const brief = await this.client.poll("GetTask", { id, historyLength: 0 }, signal);
      if (markOf(brief) === markOf(this.task)) return undefined;
    }
    const isOpening = !this.task && !this.problem;
    const task = await this.client[isOpening ? "call" : "poll"]("GetTask", { id }, signal);
    signal.throwIfAborted();
    // An approver is sent their last answer, also if that was to an earlier question than the one that is shown.
    const [asked, { answered }] = [effectOf(this.task?.status), factsOf(task)];
    this.#show(asked && answered && answered.effectId !== asked ? closed(task) : task);
    return this.task;
  }

  /** @param {string} id */
  #subscribe(id) {
    const stream = new AbortController();
    return { events: this.client.stream("SubscribeToTask", { id }, stream.signal), stream };
  }

  /**
   * Reads until the stream ends, falls silent or tells of a pause or a wait.
   * @param {Stream} stream
   * @param {AbortSignal} signal
   */
  async #read({ events, stream }, signal) {
    let lastHeard = performance.now();
    const close = () => stream.abort();
    const isIdle = () => document.hidden || performance.now() - lastHeard > LONGEST_SILENCE;
    const watch = setInterval(() => isIdle() && close(), LONGEST_SILENCE / 4);
    signal.addEventListener("abort", close, { signal: stream.signal });
    try {
      for await (const event of events) {
        signal.throwIfAborted();
        lastHeard = performance.now();
        this.#show(event.task ?? (this.task && apply(this.task, event)));
        if (!this.task || !isRunning(this.task)) break;
      }
    } catch (error) {
      const hasEndedMeanwhile = error instanceof RpcError && error.code === UNSUPPORTED_OPERATION;
      if (!stream.signal.aborted && !hasEndedMeanwhile) throw error;
    } finally {
      clearInterval(watch);
      close();
    }
    signal.throwIfAborted();
  }

  /** Says what went wrong. @param {unknown} error */
  #canRecover(error) {
    if (error instanceof RpcError && error.code === TASK_NOT_FOUND && this.client.token) {
      if (this.task && roleIn(this.task) === "approver") this.#show(closed(this.task));
      else this.#show(undefined, "This task is not yours to see, or no longer waits for you. It may also be gone.");
      return false;
    }
    const isFinal = error instanceof RpcError && error.isFinal;
    this.#show(isFinal ? undefined : this.task, messageOf(error) + (isFinal ? "" : " This page keeps trying."));
    return !isFinal;
  }

  /** @param {Task | undefined} task */
  #show(task, problem = "") {
    this.task = task;
    this.problem = problem;
    this.onChange();
  }
}

/**
 * What an approver is shown of a request that has ended without their answer. The server does not say how.
 * @param {Task} task
 * @returns {Task}
 */
function closed(task) {
  const text = "This request no longer waits for you. It was canceled, or someone else has answered it.";
  const metadata = { answered: { outcome: "closed" } };
  /** @type {Message} */
  const message = { messageId: "", role: "ROLE_AGENT", parts: [{ text }], metadata };
  return { ...task, status: { state: "", message } };
}

/** It differs once the task has changed, however its text is cut into parts. @param {Task} task */
function markOf({ status, artifacts = [], metadata }) {
  const size = artifacts.flatMap(({ parts }) => parts).reduce((sum, part) => sum + (part.text?.length ?? 1), 0);
  return [status.state, status.timestamp, status.message?.messageId, metadata?.evidence?.length, size].join();
}

/**
 * @param {Task} task
 * @param {StreamEvent} event
 */
function apply(task, { statusUpdate, artifactUpdate }) {
  if (statusUpdate) {
    const evidence = statusUpdate.metadata?.evidence;
    // One item as it happens, or the whole list at a pause or the end.
    if (Array.isArray(evidence)) task.metadata = { ...task.metadata, ...statusUpdate.metadata, evidence };
    else if (evidence) task.metadata = { ...task.metadata, evidence: [...(task.metadata?.evidence ?? []), evidence] };
    task.status = statusUpdate.status;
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
