// Shows the agent's sentences. They stay text: a pair of backticks only changes the typeface.

import { element } from "./dom.js";

const TIME = /(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)/;

/**
 * @param {string} text
 * @returns {(Node | string)[]}
 */
export function words(text) {
  return text.split(/`([^`\n]+)`/).flatMap((piece, index) => (index % 2 ? element("code", {}, piece) : piece || []));
}

/**
 * The same, with each time as the reader's clock shows it.
 * @param {string} text
 */
export function wordsWithTimes(text) {
  return text.split(TIME).flatMap((piece, index) => (index % 2 ? time(piece) : words(piece)));
}

/** @param {string} dateTime */
export function time(dateTime) {
  const local = new Date(dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return element("time", { dateTime, title: dateTime }, local);
}
