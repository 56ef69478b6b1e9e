// A value of some schema, entered in fields or as raw JSON.

import { button, element, messageOf } from "./dom.js";
import { createEditor, fieldOf, focusFirstField } from "./editors.js";
import { formSchema } from "./fields.js";
import { parse, pretty } from "./json.js";

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

export class Form {
  #fields = element("div");
  #raw = element("textarea", { className: "code raw", ariaLabel: "Raw JSON", spellcheck: false, hidden: true });
  #problem = element("p", { className: "problem", role: "alert" });
  #editor;
  /** What the fields held when the raw JSON was last filled from them. */
  #copied = "";

  element = element("div", {}, this.#fields, this.#raw, this.#problem);
  rawToggle = button("Raw JSON", () => this.#toggleRaw());

  /** @param {Schema} schema */
  constructor(schema) {
    this.#editor = createEditor(this.#fields, formSchema({ ...schema, description: undefined }));
    this.rawToggle.ariaPressed = "false";
  }

  /** @returns {unknown} `undefined` if it is not JSON, which the form then says. */
  read() {
    this.#clear();
    if (this.#raw.hidden) {
      /** @type {Mistake[]} */
      const mistakes = [];
      const value = this.#entered(mistakes);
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
    if (!mistakes.length || mistakes.length < violations.length) this.#problem.textContent = summary;
  }

  focus() {
    return focusFirstField(this.element);
  }

  destroy() {
    this.#editor.destroy();
  }

  /** @param {Mistake[]} mistakes */
  #entered(mistakes) {
    return valueOf(this.#editor.root, mistakes) ?? emptyValue(this.#editor.root) ?? {};
  }

  /** @param {Mistake[]} mistakes */
  #mark(mistakes) {
    for (const { instance, description } of mistakes) {
      const { messages, input } = instance.ui.control;
      messages.append(element("p", { className: "violation" }, description));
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
    const json = pretty(this.#entered([]));
    // Edits to the JSON last until the fields change.
    if (toRaw && json !== this.#copied) this.#raw.value = this.#copied = json;
    this.#clear();
    this.#raw.hidden = !toRaw;
    this.#fields.hidden = toRaw;
    this.rawToggle.ariaPressed = String(toRaw);
    this.focus();
  }
}

/**
 * The chosen variant, or else the instance itself.
 * @param {Instance} instance
 * @returns {Instance}
 */
function chosen(instance) {
  return instance.activeInstance ? chosen(instance.activeInstance.children[0]) : instance;
}

/**
 * @param {Instance} instance
 * @param {Mistake[]} mistakes
 * @returns {unknown} `undefined` if nothing has been entered.
 */
function valueOf(instance, mistakes) {
  if (instance.activeInstance) return valueOf(chosen(instance), mistakes) ?? emptyValue(chosen(instance));
  const { kind } = fieldOf(instance);
  if (kind === "object") {
    const values = instance.children.map((child) => valueOf(child, mistakes));
    return values.some((value) => value !== undefined) ? objectOf(instance, values) : undefined;
  }
  if (kind === "array") {
    const items = instance.children.map((item) => {
      return valueOf(item, mistakes) ?? emptyValue(item) ?? (fieldOf(item).kind === "text" ? "" : null);
    });
    return items.length ? items : undefined;
  }
  const text = kind === "text" ? instance.value : instance.value.trim();
  if (text === "") return undefined;
  if (kind === "text") return text;
  // The server says what is wrong with a number that is none.
  if (kind === "number") return JSON_NUMBER.test(text) ? JSON.rawJSON(text) : text;
  try {
    return parse(text);
  } catch (error) {
    mistakes.push({ instance, description: `This is not JSON: ${messageOf(error)}` });
    return undefined;
  }
}

/**
 * What is sent for a required field in which nothing has been entered.
 * @param {Instance} instance
 * @returns {unknown}
 */
function emptyValue(instance) {
  const { kind, required, choices } = fieldOf(instance);
  if (!required) return undefined;
  if (kind === "constant") return choices?.[0] && parse(choices[0].json);
  if (kind === "object") return objectOf(instance, []);
  return kind === "array" ? [] : undefined;
}

/**
 * @param {Instance} instance
 * @param {unknown[]} values
 */
function objectOf(instance, values) {
  const entries = instance.children.map((child, index) => [fieldOf(child).name, values[index] ?? emptyValue(child)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/**
 * The innermost field on a path.
 * @param {Instance} instance
 * @param {string[]} path
 * @returns {Instance}
 */
function locate(instance, [step, ...rest]) {
  const parent = chosen(instance);
  const isList = fieldOf(parent).kind === "array";
  const child = parent.children.find((child, index) => step === (isList ? String(index) : fieldOf(child).name));
  return child ? locate(child, rest) : instance;
}
