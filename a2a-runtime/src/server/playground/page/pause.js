// A paused task's form, and the message that answers it.

import { controlsFor } from "./answers.js";
import { RpcError, userMessage } from "./client.js";
import { element, messageOf, onSubmit } from "./dom.js";
import { Form } from "./form.js";
import { questionView } from "./question.js";
import { effectOf, paragraphs, roleIn } from "./standing.js";
import { keptInTab } from "./storage.js";
import { Uploads } from "./uploads.js";

const STRUCTURED_INPUT = "https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1";
/** What an owner sees of a pause that is for an approver. @type {Controls} */
const FOR_ANOTHER = { title: "Waiting for someone else", choices: [] };
const MOST_SAVED = 20;

/** What has been typed for each pause, by its effect id. @type {Kept<[string | undefined, FormState][]>} */
const typed = keptInTab("answers");

/**
 * @param {Message} message
 * @param {string} type
 */
function tagged(message, type) {
  return message.parts.find((part) => part.metadata?.[STRUCTURED_INPUT]?.type === type)?.data;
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
  #uploads;
  #replay;
  #continuation;
  #role;
  /** What the fields held when the page warned that they would be dropped. */
  #warnedOf = "";
  #isDestroyed = false;

  /**
   * @param {Task} task
   * @param {Message} question
   * @param {(message: Message) => Promise<Task>} send
   * @param {(taskId: string, skillId: string) => Replay} replayOf
   */
  constructor(task, question, send, replayOf) {
    const { continuation, waitsFor, needsReplay, files = [], accepts = [] } = question.metadata ?? {};
    const { title, schema, choices, needsClick } =
      waitsFor && roleIn(task) === "owner"
        ? FOR_ANOTHER
        : controlsFor(continuation?.kind ?? "", tagged(question, "input_schema") ?? {});
    this.effect = effectOf(task.status);
    this.#continuation = continuation;
    this.#uploads = new Uploads(choices.length ? files : [], accepts);
    this.#role = roleIn(task);
    this.#form = new Form(schema ?? { type: "object" }, this.#uploads.element, new Map(typed.get()).get(this.effect));
    this.#replay = needsReplay ? replayOf(task.id, continuation?.tool ?? "") : undefined;
    this.#title = element("h3", { id: "pause-title", tabIndex: -1 }, title);

    const buttons = choices.map(({ label }, index) => element("button", { className: index ? "" : "primary" }, label));
    this.element = element(
      "form",
      { className: "pause", noValidate: true },
      this.#title,
      ...questionView(question),
      ...(this.#replay?.fields ?? []),
      this.#form.element,
      element("div", { className: "actions" }, ...buttons, ...(schema && !needsClick ? [this.#form.rawToggle] : [])),
    );
    this.element.setAttribute("aria-labelledby", this.#title.id);
    this.#form.element.addEventListener("input", () => this.#save(this.#form.save()));
    // Enter in an input would press the first button.
    this.element.onkeydown = ({ key, target }) => !(needsClick && key === "Enter" && isTypedInto(target));
    onSubmit(this.element, async (submitter) => {
      const index = buttons.findIndex((control) => control === submitter);
      if (index < 0 && needsClick) return;
      try {
        const content = await this.#answer(choices[Math.max(index, 0)]);
        if (!content) return;
        const { status } = await send(userMessage({ ...content, taskId: task.id }));
        // A bad answer brings the same pause back, with the problem as its first paragraph.
        if (status.message && effectOf(status) === this.effect) {
          this.#refuse(paragraphs(status.message)[0], violationsOf(status.message));
        } else {
          this.#save(undefined);
        }
      } catch (error) {
        this.#refuse(messageOf(error), error instanceof RpcError ? error.violations : []);
      }
    });
  }

  /** @param {Task} task */
  isOf(task) {
    return this.effect === effectOf(task.status) && this.#role === roleIn(task);
  }

  /** Never a button, which a key that is still held would press. */
  focus() {
    this.#title.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "nearest" });
  }

  destroy() {
    this.#isDestroyed = true;
    this.#form.destroy();
    this.element.remove();
  }

  /**
   * @param {Choice} choice
   * @returns {Promise<Content | undefined>} Nothing if the form has something to say first.
   */
  async #answer({ label, answer, dropsFields }) {
    if (dropsFields && this.#warnsOfDropping(label)) return undefined;
    const data = answer(() => this.#form.read());
    if (data === undefined) return undefined;
    const tag = { type: "structured_input", id: this.effect, answered_by: "person" };
    const uploaded = dropsFields ? [] : await this.#uploads.parts();
    const parts = [{ data, metadata: { [STRUCTURED_INPUT]: tag } }, ...uploaded];
    if (!this.#replay || data.granted === false) return { parts };
    const call = await this.#replay.content();
    if (!call) return undefined;
    const [{ data: input }, ...files] = call.parts;
    const resume = { continuation: { ...this.#continuation, input }, approval: "granted" in data ? data : undefined };
    return { parts: [...parts, ...files], metadata: { resume } };
  }

  /** @param {FormState | undefined} state */
  #save(state) {
    const others = (typed.get() ?? []).filter(([effect]) => effect !== this.effect).slice(-MOST_SAVED);
    typed.set(state ? [...others, [this.effect, state]] : others);
  }

  /** @param {string} label */
  #warnsOfDropping(label) {
    const feedback = JSON.stringify([this.#form.read(), this.#uploads.isEmpty]);
    if ((this.#form.isBlank && this.#uploads.isEmpty) || feedback === this.#warnedOf) return false;
    this.#warnedOf = feedback;
    this.#refuse(`You have entered feedback. Press Revise to send it, or ${label} again to finish without it.`, []);
    return true;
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

/** @param {EventTarget | null} target */
function isTypedInto(target) {
  return target instanceof HTMLSelectElement || (target instanceof HTMLInputElement && target.type !== "file");
}
