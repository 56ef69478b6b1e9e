// JSON that keeps every digit of an integer which a JavaScript number would round.

export const isSupported = "rawJSON" in JSON;

/**
 * `JSON.stringify` writes a large integer back as it was read.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  // A reviver is slow, and 2^53 has sixteen digits.
  return /\d{16}|\d[eE]\+?\d{3}/.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

/** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
function keepDigits(_key, value, context) {
  const isLarge = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isLarge && context ? JSON.rawJSON(context.source) : value;
}

/** @param {unknown} value */
export function pretty(value) {
  return JSON.stringify(value, null, 2);
}
