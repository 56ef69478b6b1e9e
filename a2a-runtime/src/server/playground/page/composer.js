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

export class Composer {
  /** Each skill that has been looked at keeps its form. @type {Map<string, {draft: Draft, form: HTMLElement}>} */
  #forms = new Map();
  #chosen = saved.get()?.chosen;
  /** @type {Card | undefined} */
  #card;
  /** The last message. It has no time if its fate is unknown. @type {{content: string, id: string, at?: number}} */
  #last = { content: "", id: "" };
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
      const draft = skill ? skillDraft(card, skill, earlier) : proseDraft(this.follower, earlier);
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
    const [content, last, asked] = [await draft.content(), this.#last, effectOf(this.follower.task?.status)];
    if (!content) return;
    // The first of two sends changes the open task, and with it the ids of prose.
    const [message, text] = [userMessage(content), JSON.stringify([content.parts, content.metadata])];
    if (text === last.content && last.at !== undefined && performance.now() - last.at < TOO_SOON) return;
    // The server knows a message again by its id, so one whose reply was lost does not run twice.
    if (text === last.content && last.at === undefined) message.messageId = last.id;
    this.#last = { content: text, id: message.messageId };
    const task = await this.follower.send(message).catch((error) => {
      if (error instanceof RpcError && error.isFinal) this.#last = { content: "", id: "" };
      throw error;
    });
    this.#last.at = performance.now();
    if (draft.isTransient) this.#unstored.set(task.id, message);
    const isBadAnswer = message.taskId && effectOf(task.status) === asked;
    if (isBadAnswer && task.status.message) draft.refuse(paragraphs(task.status.message)[0], []);
    else byId("task").scrollIntoView({ block: "nearest" });
  }

  #save() {
    const drafts = Object.fromEntries([...this.#forms].map(([id, { draft }]) => [id, draft.save()]));
    saved.set({ chosen: this.#chosen, drafts: { ...saved.get()?.drafts, ...drafts } });
  }
}
