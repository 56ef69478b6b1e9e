// The list of tasks: those that wait for this caller, and then the others that it may see.

import { RpcError } from "./client.js";
import { button, byId, element } from "./dom.js";
import { untilNextLook } from "./polling.js";
import { asksMe, factsOf, hasEnded, isPaused, questionOf, roleIn, stateOf } from "./standing.js";
import { ownTasks } from "./storage.js";
import { time } from "./words.js";

const POLL_INTERVAL = 2000;
const MOST_REMEMBERED = 50;
/** With no token, each task costs a request, so only the latest unfinished ones are looked at. */
const MOST_POLLED = 10;

/**
 * @param {Task} task
 * @returns {Summary}
 */
function summaryOf(task) {
  const { overview, evidence } = task.metadata ?? {};
  const { message, timestamp = new Date().toISOString() } = task.status;
  const question = roleIn(task) === "approver" && message ? questionOf(message).slice(0, 80) : "";
  return {
    id: task.id,
    title: overview?.skill ?? evidence?.[0]?.step ?? (question || "message"),
    owner: overview?.owner ?? (roleIn(task) === "approver" ? factsOf(task).askedBy : undefined),
    state: stateOf(task),
    since: timestamp,
    group: asksMe(task) ? "Waiting for you" : !overview ? "Your tasks" : isPaused(task) ? "Paused" : "All other tasks",
    hasEnded: hasEnded(task),
  };
}

export class TaskList {
  /** @type {Summary[]} */
  #summaries = [];
  #pages = 1;
  #hasMore = false;
  #openId = "";
  /** What the list was last drawn from, and how the open task stood then. */
  #drawn = "";
  #noted = "";
  #polling = new AbortController();

  /**
   * @param {import("./client.js").Client} client
   * @param {(id: string) => void} open
   */
  constructor(client, open) {
    this.client = client;
    this.open = open;
  }

  /** Looks at once, and then again and again. */
  async restart() {
    this.#polling.abort();
    const { signal } = (this.#polling = new AbortController());
    for (let began = 0; !signal.aborted; await untilNextLook(POLL_INTERVAL, began, signal)) {
      began = performance.now();
      try {
        const summaries = await (this.client.takesToken ? this.#listed(signal) : this.#remembered(signal));
        signal.throwIfAborted();
        this.#summaries = summaries;
      } catch (error) {
        // The open task says so if the server cannot be reached. The list stays as it is until it can.
        if (signal.aborted || !(error instanceof RpcError && error.isFinal)) continue;
        this.#summaries = [];
        this.#polling.abort();
      }
      this.#draw();
    }
  }

  /** @param {Task | undefined} task The open one. */
  note(task) {
    const summary = task?.id ? summaryOf(task) : undefined;
    const noted = `${summary?.id} ${summary?.state} ${summary?.title}`;
    if (noted === this.#noted) return;
    [this.#noted, this.#openId] = [noted, summary?.id ?? ""];
    if (summary && !this.client.takesToken) remember(summary);
    void this.restart();
  }

  /** @param {AbortSignal} signal */
  async #listed(signal) {
    this.#hasMore = false;
    if (!this.client.token) return [];
    /** @type {Map<string, Summary>} */
    const found = new Map();
    // A task that waits must be in the list, however many newer ones there are.
    for (const status of ["TASK_STATE_INPUT_REQUIRED", undefined]) {
      let pageToken = "";
      for (let page = 0; page < this.#pages && (pageToken || !page); page++) {
        const listed = await this.client.poll("ListTasks", { status, pageToken, historyLength: 0 }, signal);
        listed.tasks.forEach((/** @type {Task} */ task) => found.set(task.id, summaryOf(task)));
        pageToken = listed.nextPageToken;
      }
      this.#hasMore ||= pageToken !== "";
    }
    return [...found.values()];
  }

  /** @param {AbortSignal} signal */
  async #remembered(signal) {
    const unfinished = (ownTasks.get() ?? []).filter(({ id, hasEnded }) => !hasEnded && id !== this.#openId);
    for (const { id } of unfinished.slice(0, MOST_POLLED)) {
      try {
        remember(summaryOf(await this.client.poll("GetTask", { id, historyLength: 0 }, signal)));
      } catch (error) {
        if (!(error instanceof RpcError && error.isFinal)) break;
        ownTasks.set((ownTasks.get() ?? []).filter((gone) => gone.id !== id));
      }
    }
    return ownTasks.get() ?? [];
  }

  #draw() {
    const source = JSON.stringify([this.#summaries, this.#openId, this.#hasMore]);
    if (source === this.#drawn) return;
    this.#drawn = source;
    const focused = document.activeElement?.closest("#tasks a")?.getAttribute("href");
    const groups = ["Waiting for you", "Paused", "Your tasks", "All other tasks"].flatMap((name) => {
      const rows = this.#summaries.filter(({ group }) => group === name).map((summary) => this.#row(summary));
      const title = element("h2", { className: "caption" }, name);
      return rows.length ? element("section", { ariaLabel: name }, title, element("ol", {}, ...rows)) : [];
    });
    const more = button("Show more", () => {
      this.#pages++;
      void this.restart();
    });
    byId("tasks").replaceChildren(...groups, ...(this.#hasMore ? [more] : []));
    [...byId("tasks").querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
  }

  /** @param {Summary} summary */
  #row({ id, title, owner, state, since }) {
    const about = element("small", {}, owner ? `${state} · ${owner}` : state, element("br"), time(since));
    const href = `#${new URLSearchParams({ task: id })}`;
    const link = element("a", { href, ariaCurrent: String(id === this.#openId) }, title, about);
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.open(id);
    };
    return element("li", {}, link);
  }
}

/** @param {Summary} summary */
function remember(summary) {
  const known = ownTasks.get() ?? [];
  const place = known.findIndex(({ id }) => id === summary.id);
  const all = place < 0 ? [summary, ...known] : known.with(place, summary);
  // One that has not ended is never forgotten, since its id is the only way back to it.
  ownTasks.set(all.filter(({ hasEnded }, index) => !hasEnded || index < MOST_REMEMBERED));
}
