// Draws the open task, touching only what has changed so that typing and selections survive.

import { ArtifactView, textOf } from "./artifacts.js";
import { byId, element } from "./dom.js";
import { hasEnded, isPaused } from "./follower.js";
import { pretty } from "./json.js";
import { PauseView, effectOf, questionOf } from "./pause.js";

export class TaskView {
  /** @type {ArtifactView[]} */
  #artifacts = [];
  /** @type {PauseView | undefined} */
  #pause;
  /** What each region was last drawn from. @type {Map<string, unknown>} */
  #drawn = new Map();
  /** Whether something has been typed since the last send, so that a pause must not take the focus. */
  #isWriting = false;

  /** @param {import("./follower.js").Follower} follower */
  constructor(follower) {
    this.follower = follower;
    document.addEventListener("input", () => (this.#isWriting = true));
    document.addEventListener("submit", () => (this.#isWriting = false));
  }

  draw() {
    const { task, problem } = this.follower;
    const focused = document.activeElement;
    const state = task?.status.state.replace("TASK_STATE_", "").replace("_", " ").toLowerCase() ?? "";
    byId("state").dataset.state = state;
    byId("no-task").hidden = task !== undefined;
    byId("cancel").hidden = !task || hasEnded(task) || this.follower.isHandedOver;
    this.#region("state", state, () => [state]);
    byId("handed-over").hidden = !this.follower.isHandedOver;
    this.#region("task-problem", problem, () => [problem]);
    this.#region("history", task && `${task.id} ${task.history?.length} ${effectOf(task.status)} ${state}`, () =>
      task ? history(task) : [],
    );
    this.#region("status", task?.status, () => (task ? status(task) : []));
    this.#region("evidence", task?.metadata?.evidence, () => evidence(task?.metadata?.evidence ?? []));
    this.#drawArtifacts(task?.artifacts ?? []);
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

  /** @param {Artifact[]} artifacts */
  #drawArtifacts(artifacts) {
    this.#artifacts.splice(artifacts.length).forEach((view) => view.element.remove());
    artifacts.forEach((artifact, index) => {
      const old = this.#artifacts[index];
      if (old?.artifact !== artifact) {
        const view = (this.#artifacts[index] = new ArtifactView(artifact));
        if (old) old.element.replaceWith(view.element);
        else byId("artifacts").append(view.element);
      }
      this.#artifacts[index].update();
    });
  }

  /** @param {Task | undefined} task */
  #drawPause(task) {
    const question = task && isPaused(task) ? task.status.message : undefined;
    if (question && this.#pause?.effect === effectOf(task?.status)) return;
    this.#pause?.destroy();
    this.#pause = task && question && new PauseView(task, question, (message) => this.follower.send(message));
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
        element("span", { className: isAgent ? "" : "code" }, [message.metadata?.skill ?? [], text].flat().join(" ")),
      );
    });
}

/** @param {Task} task */
function status(task) {
  if (!task.status.message || isPaused(task)) return [];
  const error = task.metadata?.error;
  const text = task.status.message.parts.map(textOf).join("\n");
  if (!error) return [element("p", { className: "question" }, text)];
  const failure = element("p", { className: "problem" }, element("code", {}, error.code), " ", text);
  return error.data === undefined ? [failure] : [failure, element("pre", {}, pretty(error.data))];
}

/** @param {Evidence[]} items */
function evidence(items) {
  if (!items.length) return [];
  /** @type {(tag: "th" | "td", cells: string[]) => HTMLElement} */
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = items.map(({ step, stage, outcome, by }) => row("td", [String(step), stage, outcome, by ?? ""]));
  const table = element(
    "table",
    {},
    element("caption", { className: "caption" }, "Evidence"),
    element("thead", {}, row("th", ["Step", "Stage", "Outcome", "By"])),
    element("tbody", {}, ...rows),
  );
  return [table];
}
