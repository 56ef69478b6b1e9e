// Builds elements. Strings only ever become text nodes.

// The form library assigns to `innerHTML`. It is given no text of the agent's, and this makes sure of it.
window.trustedTypes?.createPolicy("default", { createHTML: () => "" });

// The second click of a double click would repeat the first, or land on a button that has only just appeared.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button"))) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function button(label, onclick, className = "") {
  return element("button", { type: "button", className, onclick }, label);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Ignores a submit while the last is under way. Disabling the buttons instead would drop the focus.
 * @param {HTMLElement} form
 * @param {(submitter: HTMLElement | null) => Promise<unknown>} submit
 */
export function onSubmit(form, submit) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await submit(event.submitter);
    } finally {
      form.ariaBusy = null;
    }
  };
}

/** A box for text of any length, in which Enter submits and Shift+Enter starts a line. */
export function textBox() {
  const box = element("textarea", { rows: 1 });
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form?.requestSubmit();
  };
  return box;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
