// A paused task's question, and the controls that answer it.

import { ArtifactView } from "./artifacts.js";
import { RpcError, userMessage } from "./client.js";
import { element, messageOf, onSubmit } from "./dom.js";
import { Form } from "./form.js";

const STRUCTURED_INPUT = "https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1";

/**
 * How one kind of pause is answered.
 * @typedef {object} Controls
 * @property {string} title
 * @property {Schema} [schema] Of what there is to fill in.
 * @property {[label: string, answer: (read: () => any) => unknown][]} choices Enter in a field picks the first.
 * @property {boolean} [needsClick] Whether Enter in a field picks nothing.
 */

/** @type {Record<string, string>} */
const TITLES = { auth: "Authorization needed", budget: "Over budget", model: "The model has stopped" };

/**
 * @param {string} kind
 * @param {Schema} schema
 * @returns {Controls}
 */
function controlsFor(kind, schema) {
  const feedback = schema.properties?.feedback ?? {};
  /** @type {(granted: boolean) => (read: () => any) => unknown} */
  const decide = (granted) => (read) => {
    const fields = read();
    return fields && { ...fields, granted };
  };
  switch (kind) {
    case "input":
      return { title: "Input needed", schema, choices: [["Answer", (read) => read()]] };
    case "approval":
      return {
        title: "Approval needed",
        schema: grantFields(schema),
        choices: [["Approve", decide(true)], ["Deny", decide(false)]],
        needsClick: true,
      };
    case "review":
      return {
        title: "Review the draft",
        schema: { type: "object", properties: { feedback }, required: ["feedback"] },
        choices: [["Revise", (read) => read()], ["Accept", () => ({ accept: true })]],
      };
    default:
      return { title: TITLES[kind] ?? "Paused", choices: [["Continue", () => ({})]] };
  }
}

/**
 * What an approver fills in. The buttons give `granted`.
 * @param {Schema} schema
 * @returns {Schema}
 */
function grantFields({ properties = {} }) {
  const fields = Object.entries(properties).filter(([name]) => name !== "granted");
  return { type: "object", properties: Object.fromEntries(fields) };
}

/**
 * The data and files that come with a question, between its schema and its text.
 * @param {Message} question
 */
function shownWith(question) {
  const view = new ArtifactView({ artifactId: "details", parts: question.parts.slice(1, -1) });
  view.update();
  return view.artifact.parts.length ? [view.element] : [];
}

/** @param {TaskStatus | undefined} status */
export function effectOf(status) {
  return status?.message?.metadata?.continuation?.effectId;
}

/**
 * @param {Message} message
 * @param {string} type
 */
function tagged(message, type) {
  return message.parts.find((part) => part.metadata?.[STRUCTURED_INPUT]?.type === type)?.data;
}

/** @param {Message} message */
function paragraphs(message) {
  return (message.parts.at(-1)?.text ?? "").split("\n\n");
}

/**
 * The question without its last paragraph, which says how to answer in text.
 * @param {Message} message
 */
export function questionOf(message) {
  return paragraphs(message).slice(0, -1).join("\n\n");
}

/**
 * @param {Message} message
 * @returns {Violation[]}
 */
function violationsOf(message) {
  /** @type {{instanceLocation: string, keywordLocation: string, error: string}[]} */
  const units = tagged(message, "validation_error")?.errors ?? [];
  return units.map(({ instanceLocation, keywordLocation, error }) => {
    const path = instanceLocation.split("/").slice(1).map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    // A missing property is reported at its object, and named only in the text.
    const missing = keywordLocation.endsWith("/required") && /^"(.*)"/.exec(error);
    return missing ? { path: [...path, missing[1]], description: "is required" } : { path, description: error };
  });
}

export class PauseView {
  #title;
  #form;
  #controls;
  #isDestroyed = false;

  /**
   * @param {Task} task
   * @param {Message} question
   * @param {(message: Message) => Promise<TaskStatus | undefined>} send
   */
  constructor(task, question, send) {
    const kind = question.metadata?.continuation?.kind ?? "";
    this.effect = effectOf(task.status);
    this.#controls = controlsFor(kind, tagged(question, "input_schema") ?? {});
    const { title, schema, choices, needsClick } = this.#controls;
    this.#form = new Form(schema ?? { type: "object" });
    this.#title = element("h3", { id: "pause-title", tabIndex: -1 }, title);

    const buttons = choices.map(([label], index) => element("button", { className: index ? "" : "primary" }, label));
    // The second click of a double click could land on the next question, which nobody has read.
    buttons.forEach((control) => (control.onclick = (event) => event.detail < 2));
    // The last paragraph says who asks and who may answer, before it says how to answer in text.
    const forWhom = /^.*This is for .*?[`"]\./.exec(paragraphs(question).at(-1) ?? "")?.[0] ?? "";
    this.element = element(
      "form",
      { className: "pause" },
      this.#title,
      element("p", { className: "question" }, questionOf(question)),
      ...shownWith(question),
      element("p", { className: "hint" }, forWhom),
      this.#form.element,
      element("div", { className: "actions" }, ...buttons, ...(schema && !needsClick ? [this.#form.rawToggle] : [])),
    );
    this.element.setAttribute("aria-labelledby", this.#title.id);
    onSubmit(this.element, async (submitter) => {
      const index = buttons.findIndex((control) => control === submitter);
      if (index < 0 && needsClick) return;
      const data = choices[Math.max(index, 0)][1](() => this.#form.read());
      if (data === undefined) return;
      const tag = { type: "structured_input", id: this.effect, answered_by: "person" };
      const parts = [{ data, metadata: { [STRUCTURED_INPUT]: tag } }];
      await this.#answer(send(userMessage(parts, { taskId: task.id, contextId: task.contextId })));
    });
  }

  /** Never a button, which a key that is still held would press. */
  focus() {
    this.#title.focus();
  }

  destroy() {
    this.#isDestroyed = true;
    this.#form.destroy();
    this.element.remove();
  }

  /** @param {Promise<TaskStatus | undefined>} sent */
  async #answer(sent) {
    try {
      const status = await sent;
      // A bad answer brings the same pause back, with the problem as its first paragraph.
      if (status?.message && effectOf(status) === this.effect) {
        this.#refuse(paragraphs(status.message)[0], violationsOf(status.message));
      }
    } catch (error) {
      this.#refuse(messageOf(error), error instanceof RpcError ? error.violations : []);
    }
  }

  /**
   * @param {string} summary
   * @param {Violation[]} violations
   */
  #refuse(summary, violations) {
    if (this.#isDestroyed) return;
    this.#form.refuse(summary, violations);
  }
}
