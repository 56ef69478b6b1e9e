// The list of skills, and the form that sends a message.

import { copyButton } from "./calls.js";
import { RpcError, userMessage } from "./client.js";
import { button, byId, element, messageOf, onSubmit } from "./dom.js";
import { proseDraft, skillDraft } from "./drafts.js";
import { effectOf, paragraphs } from "./standing.js";
import { keptInTab } from "./storage.js";
import { words } from "./words.js";

/** The id of the draft for prose, which no skill can have. */
const PROSE = "";
/** The same message again within this many milliseconds is a double click, or a key that was pressed twice. */
const TOO_SOON = 1000;

/** @type {Kept<{chosen?: string, drafts: Record<string, unknown>}>} */
const saved = keptInTab("composer");
/** A message whose reply never came. @type {Kept<{content: string, openTask?: string, message: Message} | null>} */
const unconfirmed = keptInTab("unconfirmed");

export class Composer {
  /** Each skill that has been looked at keeps its form. @type {Map<string, {draft: Draft, form: HTMLElement}>} */
  #forms = new Map();
  #chosen = saved.get()?.chosen;
  /** @type {Card | undefined} */
  #card;
  #lastSent = { content: "", at: 0 };
  #unconfirmed = unconfirmed.get();
  /** The first message of each task of a `transient` skill, until the page is left. @type {Map<string, Message>} */
  #unstored = new Map();

  /**
   * @param {import("./client.js").Client} client
   * @param {import("./follower.js").Follower} follower
   */
  constructor(client, follower) {
    this.client = client;
    this.follower = follower;
    addEventListener("pagehide", () => this.#save());
    document.addEventListener("visibilitychange", () => this.#save());
  }

  /** @param {Card} card */
  list(card) {
    this.#card = card;
    const entries = [...card.skills, undefined].map((skill) => {
      const id = skill?.id ?? PROSE;
      const choose = () => {
        entries.forEach((entry) => (entry.control.ariaCurrent = String(entry.id === id)));
        return this.#show(card, skill);
      };
      const onclick = () => {
        this.#chosen = id;
        if (!choose().focus()) byId("send").focus();
      };
      return { id, choose, control: button(skill?.name ?? "Write a message", onclick, skill ? "" : "prose") };
    });
    byId("skills").replaceChildren(...entries.map((entry) => entry.control));
    (entries.find((entry) => entry.id === this.#chosen) ?? entries[0]).choose();
  }

  /**
   * The arguments of a task's `transient` skill: those that this page has sent, or else a form for them.
   * @param {string} taskId
   * @param {string} skillId
   * @returns {Replay}
   */
  replayOf(taskId, skillId) {
    const [sent, skill] = [this.#unstored.get(taskId), this.#card?.skills.find(({ id }) => id === skillId)];
    if (sent || !this.#card || !skill) return { fields: [], content: async () => sent };
    const { fields, content } = skillDraft(this.#card, skill);
    const hint = element("p", { className: "hint" }, "To go on, enter the arguments again.");
    return { fields: [hint, ...fields], content };
  }

  /**
   * @param {Card} card
   * @param {Skill | undefined} skill
   */
  #show(card, skill) {
    const id = skill?.id ?? PROSE;
    let shown = this.#forms.get(id);
    if (!shown) {
      const earlier = saved.get()?.drafts[id];
      const draft = skill ? skillDraft(card, skill, earlier) : proseDraft(card, this.follower, earlier);
      this.#forms.set(id, (shown = { draft, form: this.#formFor(draft) }));
    }
    if (!shown.form.isConnected) {
      const description = skill?.description ?? "Plain text, as most callers send it.";
      const lead = element("p", { className: "lead" }, ...words(description));
      byId("composer").replaceChildren(element("h2", {}, skill?.name ?? "Message"), lead, shown.form);
    }
    return shown.draft;
  }

  /** @param {Draft} draft */
  #formFor(draft) {
    const copy = copyButton(async () => {
      const content = await draft.content();
      return content && this.client.describe("SendStreamingMessage", { message: userMessage(content) });
    });
    const send = element("button", { id: "send", className: "primary" }, "Send");
    const actions = element("div", { className: "actions" }, send, ...draft.tools, copy);
    const form = element("form", { noValidate: true }, ...draft.fields, actions);
    onSubmit(form, async () => {
      try {
        await this.#send(draft);
      } catch (error) {
        draft.refuse(messageOf(error), error instanceof RpcError ? error.violations : []);
      }
    });
    return form;
  }

  /** @param {Draft} draft */
  async #send(draft) {
    const [written, before] = [await draft.content(), this.follower.task];
    if (!written) return;
    const [content, asked] = [JSON.stringify([written.parts, written.metadata]), effectOf(before?.status)];
    if (content === this.#lastSent.content && performance.now() - this.#lastSent.at < TOO_SOON) return;
    const task = await this.#deliver(draft, written, content);
    this.#lastSent = { content, at: performance.now() };
    if (written.taskId && effectOf(task.status) === asked && task.status.message) {
      return draft.refuse(paragraphs(task.status.message)[0], []);
    }
    draft.sent?.();
    byId("task").scrollIntoView({ block: "nearest" });
  }

  /**
   * The server knows a message again, so one whose reply was lost is sent just as it was, and does not run twice.
   * @param {Draft} draft
   * @param {Content} written
   * @param {string} content
   */
  async #deliver(draft, written, content) {
    const [earlier, openTask] = [this.#unconfirmed, written.metadata?.skill ? undefined : this.follower.task?.id];
    const isAgain = earlier?.content === content && earlier.openTask === openTask;
    const message = isAgain ? earlier.message : userMessage(written);
    const note = (/** @type {boolean} */ isUnconfirmed) => {
      this.#unconfirmed = isUnconfirmed ? { content, openTask, message } : null;
      unconfirmed.set(draft.isTransient ? null : this.#unconfirmed);
    };
    note(true);
    const task = await this.follower.send(message).catch((error) => {
      note(!(error instanceof RpcError && error.isFinal));
      throw error;
    });
    note(false);
    if (draft.isTransient && written.metadata?.skill) this.#unstored.set(task.id, message);
    return task;
  }

  #save() {
    const savedOf = (/** @type {Draft} */ draft) => (draft.isTransient ? undefined : draft.save());
    const drafts = Object.fromEntries([...this.#forms].map(([id, { draft }]) => [id, savedOf(draft)]));
    saved.set({ chosen: this.#chosen, drafts: { ...saved.get()?.drafts, ...drafts } });
  }
}
