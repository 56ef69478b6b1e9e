// Reads the value that a form's fields hold.

import { messageOf } from "./dom.js";
import { fieldOf } from "./editors.js";
import { parse } from "./json.js";

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/**
 * @param {Instance} root
 * @param {Mistake[]} mistakes It gets those that the page can see by itself.
 */
export function entered(root, mistakes) {
  return valueOf(root, mistakes) ?? emptyValue(root) ?? {};
}

/** @param {Instance} root */
export function isBlank(root) {
  /** @type {Mistake[]} */
  const mistakes = [];
  return valueOf(root, mistakes) === undefined && !mistakes.length;
}

/**
 * The text of every field, in the shape that the form library starts from.
 * @param {Instance} instance
 * @returns {unknown}
 */
export function textsOf(instance) {
  if (instance.activeInstance) return textsOf(instance.activeInstance);
  if (fieldOf(instance).kind === "array") return instance.children.map(textsOf);
  const keys = instance.schema.properties && Object.keys(instance.schema.properties);
  return keys ? Object.fromEntries(keys.map((key, index) => [key, textsOf(instance.children[index])])) : instance.value;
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
  // A browser gives no value at all for half a date, or for letters in a number.
  if (instance.ui.control.input?.validity.badInput) {
    mistakes.push({ instance, description: kind === "number" ? "This is not a number." : "This is not complete." });
  }
  const text = kind === "text" ? instance.value : instance.value.trim();
  if (text === "") return undefined;
  if (kind === "text") return fieldOf(instance).control === "datetime-local" ? new Date(text).toISOString() : text;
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
export function locate(instance, [step, ...rest]) {
  const parent = chosen(instance);
  const isList = fieldOf(parent).kind === "array";
  const child = parent.children.find((child, index) => step === (isList ? String(index) : fieldOf(child).name));
  return child ? locate(child, rest) : instance;
}
