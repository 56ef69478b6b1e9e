// The form library's editors, made to write the agent's words as text and to leave the focus where it is.

import { element, textBox } from "./dom.js";
import { words } from "./words.js";

/**
 * @param {Instance} instance
 * @returns {Field}
 */
export function fieldOf(instance) {
  return instance.schema["x-field"];
}

/**
 * @param {any} Base
 * @param {Field["kind"][]} kinds
 * @returns {any}
 */
function editorOf(Base, kinds) {
  return class extends Base {
    /** @param {FormSchema} schema */
    static resolves(schema) {
      return kinds.includes(schema["x-field"]?.kind);
    }

    // The library would write a title as HTML.
    getTitle() {
      return "";
    }

    setContainerAttributes() {
      this.control.container.classList.add("field", fieldOf(this.instance).kind);
    }

    // Only the server's errors are shown.
    showValidationErrors() {}

    refreshUI() {
      // A redraw moves elements, and so drops the focus. Typing in a field changes nothing around it.
      const focused = document.activeElement;
      const isTyping = focused?.matches("input, select, textarea") && this.control.childrenSlot?.contains(focused);
      if (!isTyping) super.refreshUI();
    }
  };
}

/** @param {Field} field */
function caption({ label, required }) {
  const name = element("span", { className: "name" }, label);
  return required ? [name] : [name, " ", element("small", {}, "optional")];
}

/** @param {Field} field */
function inputFor({ kind, control, choices = [], placeholder }) {
  if (control) {
    // With any other step, a browser takes no fractions or seconds.
    const input = element("input", { type: control, step: "any", placeholder, autocomplete: "off" });
    // Scrolling the page must not change a number.
    input.addEventListener("wheel", () => input.blur(), { passive: true });
    return input;
  }
  switch (kind) {
    case "choice":
      return element("select", {}, new Option(""), ...choices.map(({ label, json }) => new Option(label, json)));
    case "json":
      return element("textarea", { className: "code", placeholder: "JSON", spellcheck: false });
    default:
      return Object.assign(textBox(), { placeholder });
  }
}

/** @param {Field} field */
function hintOf({ hint }) {
  return element("p", { className: "hint" }, ...words(hint));
}

class Leaf extends editorOf(Jedison.Editor, ["text", "number", "choice", "json", "constant"]) {
  build() {
    const field = fieldOf(this.instance);
    const id = this.getIdFromPath(this.instance.path);
    const input = Object.assign(inputFor(field), { id, ariaRequired: String(field.required) });
    input.setAttribute("aria-describedby", `${id}-problem ${id}-hint`);
    input.oninput = () => this.instance.setValue(input.value);
    if (!field.label) input.ariaLabel = "Value";
    const messages = element("div", { id: `${id}-problem` });
    const container = element(
      "div",
      { hidden: field.kind === "constant" },
      element("label", { htmlFor: id }, ...caption(field)),
      input,
      messages,
      Object.assign(hintOf(field), { id: `${id}-hint` }),
    );
    this.control = { container, input, messages };
  }

  refreshUI() {
    const { input } = /** @type {{input: HTMLInputElement}} */ (this.control);
    if (input.value !== this.instance.value) input.value = this.instance.value;
    // A control drops a value that does not fit it. What is not shown must not be sent.
    this.instance.value = input.value;
  }
}

/**
 * @param {any} control
 * @param {Field} field
 */
function labelGroup(control, field) {
  control.legendText.replaceChildren(...caption(field));
  control.container.classList.toggle("unnamed", !field.label);
  control.messages.before(hintOf(field));
}

class Group extends editorOf(Jedison.EditorObject, ["object", "variant"]) {
  build() {
    super.build();
    labelGroup(this.control, fieldOf(this.instance));
  }
}

class List extends editorOf(Jedison.EditorArray, ["array"]) {
  build() {
    super.build();
    labelGroup(this.control, fieldOf(this.instance));
    this.control.childrenSlot.after(this.control.addBtn);
    // On iOS a button does not take the focus from a field, which would then keep the list from being redrawn.
    const leaveField = (/** @type {Event} */ { target }) => {
      const focused = /** @type {HTMLElement} */ (document.activeElement);
      if (target instanceof Element && target.closest("button")) focused.blur();
    };
    this.control.container.addEventListener("click", leaveField, true);
    // The button that was pressed is redrawn, so the focus needs a new place.
    this.instance.on("item-add", () => focusFirstField(this.control.childrenSlot.lastElementChild));
    this.instance.on("item-delete", () => this.control.addBtn.focus());
  }

  refreshUI() {
    super.refreshUI();
    [...this.control.childrenSlot.children].forEach((item, index) => {
      // The library puts an item's button before its fields, and so first for the Tab key.
      const actions = item.querySelector(":scope > :not(.jedi-array-item-body)");
      if (actions !== item.lastElementChild) item.append(actions);
      actions.querySelector("button").ariaLabel = `Delete item ${index + 1}`;
      item.querySelector(".name").textContent = `Item ${index + 1}`;
    });
  }

  addEventListeners() {
    // The library's own listener would put the focus back on the button afterwards.
    this.control.addBtn.onclick = () => this.instance.addItem("api");
  }
}

class Variants extends editorOf(Jedison.EditorMultiple, ["variants"]) {
  build() {
    super.build();
    const field = fieldOf(this.instance);
    const { input, container } = this.control.switcher;
    container.replaceChildren(
      element("label", { htmlFor: input.id }, ...caption({ ...field, label: field.label || "Kind" })),
      input,
      hintOf(field),
    );
  }

  addEventListeners() {
    const { input } = this.control.switcher;
    input.onchange = () => this.instance.switchInstance(Number(input.value));
  }
}

/**
 * @param {Element} container
 * @returns {boolean} Whether there is one.
 */
export function focusFirstField(container) {
  const fields = /** @type {NodeListOf<HTMLElement>} */ (container.querySelectorAll("input, select, textarea"));
  const first = [...fields].find((field) => field.checkVisibility());
  first?.focus();
  return first !== undefined;
}

let formsMade = 0;

/**
 * @param {HTMLElement} container
 * @param {FormSchema} schema
 * @param {unknown} [data] What its fields hold at first.
 * @returns {{root: Instance, destroy(): void}}
 */
export function createEditor(container, schema, data) {
  return new Jedison.Create({
    container,
    // The library changes what it is given.
    schema: structuredClone(schema),
    data,
    id: `form${++formsMade}`,
    theme: new Jedison.Theme(),
    customEditors: [Leaf, Group, List, Variants],
    showErrors: "never",
    objectAdd: false,
    arrayMove: false,
    arrayDeleteConfirm: false,
  });
}
