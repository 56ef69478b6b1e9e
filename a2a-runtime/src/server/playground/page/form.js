// A value of some schema, entered in fields or as raw JSON.

import { button, element, messageOf } from "./dom.js";
import { createEditor, fieldOf, focusFirstField } from "./editors.js";
import { formSchema } from "./fields.js";
import { filling, isSame } from "./filling.js";
import { parse, pretty } from "./json.js";
import { entered, isBlank, locate, textsOf } from "./values.js";
import { words } from "./words.js";

export class Form {
  #fields = element("div");
  #raw = element("textarea", { className: "code raw", ariaLabel: "Raw JSON", spellcheck: false, hidden: true });
  #problem = element("p", { className: "problem", role: "alert" });
  #schema;
  #editor;
  /** What the fields held when the raw JSON was last filled from them. */
  #copied = "";

  rawToggle = button("Raw JSON", () => this.#toggleRaw());

  /**
   * @param {Schema} schema
   * @param {HTMLElement} uploads It stands below the fields.
   * @param {FormState} [saved] It counts only if the schema is still the same.
   */
  constructor(schema, uploads, saved) {
    this.#schema = formSchema({ ...schema, description: undefined });
    const state = saved?.schema === JSON.stringify(this.#schema) ? saved : undefined;
    this.#editor = createEditor(this.#fields, this.#schema, state?.fields);
    this.element = element("div", {}, this.#fields, this.#raw, uploads, this.#problem);
    this.#raw.value = state?.raw ?? "";
    this.#showRaw(state?.raw !== undefined);
  }

  /** Whether nothing has been entered. */
  get isBlank() {
    return isBlank(this.#editor.root) && (this.#raw.hidden || this.#raw.value === this.#copied);
  }

  /** @returns {FormState} */
  save() {
    const raw = this.#raw.hidden ? undefined : this.#raw.value;
    return { schema: JSON.stringify(this.#schema), fields: textsOf(this.#editor.root), raw };
  }

  /** @returns {unknown} `undefined` if it is not JSON, which the form then says. */
  read() {
    this.#clear();
    if (this.#raw.hidden) {
      /** @type {Mistake[]} */
      const mistakes = [];
      const value = entered(this.#editor.root, mistakes);
      this.#mark(mistakes);
      return mistakes.length ? undefined : value;
    }
    try {
      return parse(this.#raw.value);
    } catch (error) {
      return this.refuse(`This is not JSON: ${messageOf(error)}`);
    }
  }

  /**
   * Puts each violation beside its field, and the summary below unless they say it all.
   * @param {string} summary
   * @param {Violation[]} violations
   */
  refuse(summary, violations = []) {
    this.#clear();
    const { root } = this.#editor;
    const mistakes = violations
      .map(({ path, description }) => ({ instance: locate(root, path), description }))
      .filter(({ instance }) => this.#raw.hidden && instance !== root && fieldOf(instance).kind !== "constant");
    this.#mark(mistakes);
    if (!mistakes.length || mistakes.length < violations.length) this.#problem.append(...words(summary));
  }

  focus() {
    return focusFirstField(this.element);
  }

  destroy() {
    this.#editor.destroy();
  }

  /** @param {Mistake[]} mistakes */
  #mark(mistakes) {
    for (const { instance, description } of mistakes) {
      const { messages, input } = instance.ui.control;
      messages.append(element("p", { className: "violation" }, ...words(description)));
      if (input) input.ariaInvalid = "true";
    }
    const first = this.#fields.querySelector(".violation")?.closest(".field");
    if (first) focusFirstField(first);
  }

  #clear() {
    this.#problem.textContent = "";
    this.#fields.querySelectorAll(".violation").forEach((violation) => violation.remove());
    this.#fields.querySelectorAll("[aria-invalid]").forEach((input) => (input.ariaInvalid = null));
  }

  #toggleRaw() {
    const toRaw = Boolean(this.#raw.hidden);
    if (toRaw) this.#raw.value = this.#copied = pretty(entered(this.#editor.root, []));
    else if (this.#raw.value !== this.#copied && !this.#takeRaw()) return;
    this.#clear();
    this.#showRaw(toRaw);
    this.focus();
  }

  /** Moves the JSON into the fields, unless they would then send anything else. */
  #takeRaw() {
    const isEmptied = this.#raw.value.trim() === "";
    const value = isEmptied ? undefined : this.read();
    if (value === undefined && !isEmptied) return false;
    const filled = filling(this.#schema, value);
    if (filled !== undefined) {
      this.#editor.destroy();
      this.#fields.replaceChildren();
      this.#editor = createEditor(this.#fields, this.#schema, filled);
      this.#copied = "";
      if (isEmptied || isSame(entered(this.#editor.root, []), value)) return true;
    }
    this.refuse("The fields cannot hold exactly this JSON. Send it from here, or change it.");
    return false;
  }

  /** @param {boolean} isRaw */
  #showRaw(isRaw) {
    this.#raw.hidden = !isRaw;
    this.#fields.hidden = isRaw;
    this.rawToggle.ariaPressed = String(isRaw);
  }
}
