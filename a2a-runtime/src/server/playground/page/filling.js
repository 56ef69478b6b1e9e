// Fills a form's fields from JSON. It is the reverse of `values.js`.

import { parse, pretty } from "./json.js";

/**
 * @param {FormSchema} schema
 * @param {any} value `undefined` for nothing.
 * @returns {unknown} The form library's value, or `undefined` if the value does not have this shape.
 */
export function filling(schema, value) {
  const { kind, choices, required, control } = schema["x-field"];
  const isEmpty = value === undefined;
  switch (kind) {
    case "object": {
      const names = Object.values(schema.properties ?? {}).map((member) => member["x-field"].name);
      const fits = isEmpty || (isPlainObject(value) && Object.keys(value).every((name) => names.includes(name)));
      const given = new Map(fits ? Object.entries(value ?? {}) : []);
      return fits ? members(schema, (name) => given.get(name)) : undefined;
    }
    case "variant":
      return members(schema, () => value);
    case "variants":
      return schema.oneOf?.map((variant) => filling(variant, value)).find((filled) => filled !== undefined);
    case "array": {
      const item = /** @type {FormSchema} */ (schema.items);
      const items = isEmpty ? [] : Array.isArray(value) ? value.map((each) => filling(item, each)) : [undefined];
      return items.includes(undefined) ? undefined : items;
    }
    case "constant":
      return isEmpty || (required && JSON.stringify(value) === choices?.[0].json) ? "" : undefined;
    case "choice":
      return isEmpty ? "" : choices?.find(({ json }) => json === JSON.stringify(value))?.json;
    case "text":
      if (typeof value !== "string") return isEmpty ? "" : undefined;
      return control === "datetime-local" ? localTime(value) : value;
    case "number":
      return isEmpty ? "" : typeof value === "number" || JSON.isRawJSON(value) ? JSON.stringify(value) : undefined;
    default:
      return isEmpty ? "" : pretty(value);
  }
}

/**
 * @param {FormSchema} schema
 * @param {(name: string) => unknown} valueOf
 */
function members({ properties = {} }, valueOf) {
  const filled = Object.entries(properties).map(([key, member]) => {
    return [key, filling(member, valueOf(member["x-field"].name))];
  });
  return filled.some(([, value]) => value === undefined) ? undefined : Object.fromEntries(filled);
}

/** @param {string} time */
function localTime(time) {
  const date = new Date(time);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return Number.isNaN(local.getTime()) ? undefined : local.toISOString().replace(/(:00)?(\.000)?Z$/, "");
}

/** @param {unknown} value */
function isPlainObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

/**
 * Whether two values are equal, whatever the order of their keys.
 * @param {unknown} one
 * @param {unknown} other
 */
export function isSame(one, other) {
  /** @type {(key: string, value: any) => unknown} */
  const sorted = (_, value) => (isPlainObject(value) ? Object.fromEntries(Object.entries(value).sort(byKey)) : value);
  /** @type {(one: [string, unknown], other: [string, unknown]) => number} */
  const byKey = ([one], [other]) => (one < other ? -1 : 1);
  // A number from a field is raw JSON, which keeps its spelling until it has been parsed.
  const [first, second] = [one, other].map((value) => JSON.stringify(parse(JSON.stringify(value)), sorted));
  return first === second;
}
