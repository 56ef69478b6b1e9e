// Draws the open task, touching only what has changed so that typing and selections survive.

import { ArtifactView, textOf } from "./artifacts.js";
import { byId, element } from "./dom.js";
import { pretty } from "./json.js";
import { PauseView } from "./pause.js";
import { effectOf, factsOf, hasEnded, isPaused, isRunning, questionOf, roleIn, stateOf } from "./standing.js";
import { time, words, wordsWithTimes } from "./words.js";

/** @type {Record<string, string>} */
const WAITS = { time: "a time", signal: "an event", delegation: "another agent", retry: "its next try" };

export class TaskView {
  /** @type {ArtifactView[]} */
  #artifacts = [];
  /** @type {PauseView | undefined} */
  #pause;
  /** What each region was last drawn from. @type {Map<string, unknown>} */
  #drawn = new Map();
  /** Whether something has been typed since the last send, so that a pause must not take the focus. */
  #isWriting = false;

  /**
   * @param {import("./follower.js").Follower} follower
   * @param {(taskId: string, skillId: string) => Replay} replayOf
   */
  constructor(follower, replayOf) {
    this.follower = follower;
    this.replayOf = replayOf;
    document.addEventListener("input", () => (this.#isWriting = true));
    document.addEventListener("submit", () => (this.#isWriting = false));
  }

  draw() {
    const { task, problem } = this.follower;
    const focused = document.activeElement;
    const state = task ? stateOf(task) : "";
    byId("state").dataset.state = state;
    byId("no-task").hidden = task !== undefined;
    byId("cancel").hidden = !task || hasEnded(task) || roleIn(task) === "approver";
    this.#region("state", state, () => [state]);
    this.#region("task-problem", problem, () => words(problem));
    this.#region("overview", task?.metadata?.overview, () => overview(task?.metadata?.overview));
    this.#region("history", task && `${task.id} ${task.history?.length} ${effectOf(task.status)} ${state}`, () =>
      task ? history(task) : [],
    );
    this.#region("status", task?.status, () => (task ? status(task) : []));
    this.#region("evidence", task?.metadata?.evidence, () => evidence(task?.metadata?.evidence ?? []));
    this.#drawArtifacts(task);
    this.#drawPause(task);
    const lostFocus = focused === document.activeElement ? focused?.matches("[hidden]") : !focused?.isConnected;
    if (lostFocus && !this.#pause?.element.contains(document.activeElement)) byId("task-title").focus();
  }

  /**
   * @param {string} id
   * @param {unknown} source
   * @param {() => (Node | string)[]} draw
   */
  #region(id, source, draw) {
    if (this.#drawn.get(id) === source) return;
    this.#drawn.set(id, source);
    byId(id).replaceChildren(...draw());
  }

  /** @param {Task | undefined} task */
  #drawArtifacts(task) {
    const isInReview = task && factsOf(task).continuation?.kind === "review";
    // The question shows the draft already, though not the bytes of its files.
    const isShown = (/** @type {Artifact} */ { artifactId, parts }) =>
      !isInReview || artifactId !== "output" || parts.some((part) => part.raw !== undefined);
    const artifacts = task?.artifacts?.filter(isShown) ?? [];
    this.#artifacts.splice(artifacts.length).forEach((view) => view.element.remove());
    artifacts.forEach((artifact, index) => {
      const old = this.#artifacts[index];
      if (old?.artifact !== artifact) {
        const startsAtEnd = (task && isRunning(task)) || old?.isFollowed;
        const view = (this.#artifacts[index] = new ArtifactView(artifact, startsAtEnd));
        if (old) old.element.replaceWith(view.element);
        else byId("artifacts").append(view.element);
      }
      this.#artifacts[index].update();
    });
  }

  /** @param {Task | undefined} task */
  #drawPause(task) {
    const question = task && isPaused(task) ? task.status.message : undefined;
    if (task && question && this.#pause?.isOf(task)) return;
    this.#pause?.destroy();
    const send = (/** @type {Message} */ message) => this.follower.send(message);
    this.#pause = task && question && new PauseView(task, question, send, this.replayOf);
    if (!this.#pause) return;
    byId("pause").append(this.#pause.element);
    if (!this.#isWriting) this.#pause.focus();
  }
}

/**
 * The messages but for the current status, which has a place of its own.
 * @param {Task} task
 */
function history({ history = [], status }) {
  const isCurrent = (/** @type {Message} */ { messageId, metadata }) =>
    messageId === status.message?.messageId ||
    (metadata?.continuation && metadata.continuation.effectId === effectOf(status));
  return history
    .filter((message) => !isCurrent(message))
    .map((message) => {
      const isAgent = message.role === "ROLE_AGENT";
      const said = message.parts.map((part) => ("data" in part ? JSON.stringify(part.data) : textOf(part)));
      const text = isAgent && message.metadata?.continuation ? questionOf(message) : said.join("\n");
      return element(
        "li",
        {},
        element("b", {}, isAgent ? "Agent" : "Caller"),
        isAgent
          ? element("span", {}, ...words(text))
          : element("span", { className: "code" }, [message.metadata?.skill ?? [], text].flat().join(" ")),
      );
    });
}

/** @param {Task} task */
function status(task) {
  if (!task.status.message || isPaused(task)) return [];
  const error = task.metadata?.error;
  const text = task.status.message.parts.map(textOf).join("\n");
  const { wait, expiresAt } = factsOf(task);
  if (wait) {
    const due = wait.until ? [" That is due at ", time(wait.until), "."] : [];
    const latest = expiresAt ? [" It waits until ", time(expiresAt), " at the latest."] : [];
    const what = `It waits for ${WAITS[wait.kind] ?? wait.kind}.`;
    const facts = element("p", { className: "hint" }, what, ...due, ...latest);
    return [element("p", { className: "question" }, ...wordsWithTimes(text)), facts];
  }
  if (!error) return [element("p", { className: "question" }, ...words(text))];
  const failure = element("p", { className: "problem" }, element("code", {}, error.code), " ", ...words(text));
  return error.data === undefined ? [failure] : [failure, element("pre", {}, pretty(error.data))];
}

/** @param {Overview | undefined} facts */
function overview(facts) {
  if (!facts) return [];
  const owed = (facts.owedCleanUps ?? []).reduce((sum, { count }) => sum + count, 0);
  const whose = `This task belongs to ${facts.owner ?? "an anonymous caller"}. An operator cannot answer for others.`;
  return [whose, owed ? ` Clean-ups still to run: ${owed}.` : ""];
}

/** @param {Evidence[]} items */
function evidence(items) {
  if (!items.length) return [];
  /** @type {(tag: "th" | "td", cells: string[]) => HTMLElement} */
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = items.map(({ step, stage, outcome, canceled, by, peer }) =>
    row("td", [String(step), stage, canceled ? "canceled" : outcome, by ?? peer ?? ""]),
  );
  const table = element(
    "table",
    {},
    element("caption", { className: "caption" }, "Evidence"),
    element("thead", {}, row("th", ["Step", "Stage", "Outcome", "By"])),
    element("tbody", {}, ...rows),
  );
  return [table];
}
