// The list of skills, and the form that starts a task.

import { copyButton } from "./calls.js";
import { RpcError, userMessage } from "./client.js";
import { button, byId, element, messageOf, onSubmit, textBox } from "./dom.js";
import { Form } from "./form.js";

const SCHEMAS = "https://a2a-protocol.org/extensions/media-type-schemas/v1";

/**
 * @typedef {object} Draft
 * @property {HTMLElement[]} fields
 * @property {HTMLElement[]} tools
 * @property {() => Message | undefined} message
 * @property {(summary: string, violations: Violation[]) => void} refuse
 * @property {() => boolean} focus
 * @property {() => void} [destroy]
 */

export class Composer {
  /** @type {Draft | undefined} */
  #draft;
  /** The chosen skill, or `null` for prose. @type {string | null | undefined} */
  #skillId;

  /**
   * @param {import("./client.js").Client} client
   * @param {import("./follower.js").Follower} follower
   */
  constructor(client, follower) {
    this.client = client;
    this.follower = follower;
  }

  /** Keeps what has been typed, if the card still has that skill. @param {Card} card */
  list(card) {
    const entries = [...card.skills, null].map((skill) => {
      const id = skill?.id ?? null;
      const choose = () => {
        entries.forEach((entry) => (entry.control.ariaCurrent = String(entry.id === id)));
        if (id === this.#skillId) return;
        this.#skillId = id;
        if (skill) this.#show(skill.name, skill.description, skillDraft(skill, inputSchema(card, skill)));
        else this.#show("Message", "Plain text, as most callers send it.", proseDraft(this.follower));
      };
      const onclick = () => {
        choose();
        if (!this.#draft?.focus()) byId("send").focus();
      };
      return { id, choose, control: button(skill?.name ?? "Write a message", onclick, skill ? "" : "prose") };
    });
    byId("skills").replaceChildren(...entries.map((entry) => entry.control));
    (entries.find((entry) => entry.id === this.#skillId) ?? entries[0]).choose();
  }

  /**
   * @param {string} title
   * @param {string} description
   * @param {Draft} draft
   */
  #show(title, description, draft) {
    this.#draft?.destroy?.();
    this.#draft = draft;
    const copy = copyButton(() => {
      const message = draft.message();
      return message && this.client.describe("SendStreamingMessage", { message });
    });
    const send = element("button", { id: "send", className: "primary" }, "Send");
    const actions = element("div", { className: "actions" }, send, ...draft.tools, copy);
    const form = element("form", {}, ...draft.fields, actions);
    onSubmit(form, async () => {
      const message = draft.message();
      if (!message) return;
      try {
        await this.follower.send(message);
        byId("task").scrollIntoView({ block: "nearest" });
      } catch (error) {
        if (draft === this.#draft) draft.refuse(messageOf(error), error instanceof RpcError ? error.violations : []);
      }
    });
    byId("composer").replaceChildren(element("h2", {}, title), element("p", { className: "lead" }, description), form);
  }
}

/**
 * @param {Card} card
 * @param {Skill} skill
 */
function inputSchema(card, skill) {
  const params = card.capabilities.extensions?.find(({ uri }) => uri === SCHEMAS)?.params;
  const mode = params?.skills.find(({ skillId }) => skillId === skill.id)?.canonicalInputMode;
  return params?.schemas.find(({ mediaType }) => mediaType === mode)?.schema ?? {};
}

/**
 * @param {Skill} skill
 * @param {Schema} schema
 * @returns {Draft}
 */
function skillDraft(skill, schema) {
  const form = new Form(schema);
  return {
    fields: [form.element],
    tools: [form.rawToggle],
    message() {
      const data = form.read();
      return data === undefined ? undefined : userMessage([{ data }], { metadata: { skill: skill.id } });
    },
    refuse: (summary, violations) => form.refuse(summary, violations),
    focus: () => form.focus(),
    destroy: () => form.destroy(),
  };
}

/**
 * @param {import("./follower.js").Follower} follower
 * @returns {Draft}
 */
function proseDraft(follower) {
  const text = Object.assign(textBox(), { id: "prose" });
  const continues = element("input", { type: "checkbox", checked: true });
  const problem = element("p", { className: "problem", role: "alert" });
  return {
    fields: [
      element("label", { htmlFor: text.id }, "Text"),
      text,
      element("label", { className: "check" }, continues, "Continue the conversation of the open task"),
      problem,
    ],
    tools: [],
    message() {
      problem.textContent = "";
      const contextId = continues.checked ? follower.task?.contextId : undefined;
      return userMessage([{ text: text.value }], { contextId });
    },
    refuse: (summary) => (problem.textContent = summary),
    focus() {
      text.focus();
      return true;
    },
  };
}
