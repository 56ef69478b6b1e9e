// The calls that the page has made, each as a `curl` command.

import { button, byId, element } from "./dom.js";

const MOST_CALLS = 30;
const MOST_CHARACTERS = 5000;

/** @param {string} word */
function quoted(word) {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** @param {Call} call */
function asCurl({ url, headers, credential, body }) {
  return [
    `curl -N ${quoted(url)}`,
    ...Object.entries(headers).map(([name, value]) => `-H ${quoted(`${name}: ${value}`)}`),
    ...(credential ? [`-H ${quoted(`${credential.header}: ${credential.prefix}`)}"$TOKEN"`] : []),
    `--data-raw ${quoted(body)}`,
  ].join(" \\\n  ");
}

/** @param {() => Promise<Call | undefined>} describe */
export function copyButton(describe) {
  const label = "Copy as curl";
  const control = button(label, async () => {
    const call = await describe();
    if (!call) return;
    try {
      await navigator.clipboard.writeText(asCurl(call));
      control.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard.
      const command = element("pre", {}, asCurl(call));
      control.parentElement?.querySelector("pre.to-copy")?.remove();
      control.parentElement?.append(Object.assign(command, { className: "to-copy" }));
      getSelection()?.selectAllChildren(command);
      control.textContent = "Selected: copy it";
    }
  });
  control.ariaLive = "polite";
  control.onblur = () => (control.textContent = label);
  return control;
}

/**
 * @param {Call} call
 * @returns {(outcome: string) => void} Shows how it has gone so far.
 */
export function logCall(call) {
  const outcome = element("small", {});
  const time = element("time", {}, new Date().toLocaleTimeString());
  const details = element(
    "details",
    {},
    element("summary", {}, `${call.method} ${call.subject} `, outcome, time),
    // A file would make it too long to show. The button copies all of it.
    element("pre", {}, asCurl(call).slice(0, MOST_CHARACTERS)),
    copyButton(async () => call),
  );
  const list = byId("calls");
  list.prepend(element("li", {}, details));
  list.children[MOST_CALLS]?.remove();
  return (text) => (outcome.textContent = text);
}
