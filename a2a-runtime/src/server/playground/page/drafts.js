// What is being written: the arguments of a skill, or prose.

import { element, textBox } from "./dom.js";
import { Form } from "./form.js";
import { asksMe, isPaused, roleIn } from "./standing.js";
import { Uploads } from "./uploads.js";
import { words } from "./words.js";

const SCHEMAS = "https://a2a-protocol.org/extensions/media-type-schemas/v1";
/** Every skill takes its own media type, and then these two. */
const PLAIN_MODES = 3;

/** @param {Card} card */
function schemasOf(card) {
  return card.capabilities.extensions?.find(({ uri }) => uri === SCHEMAS)?.params;
}

/**
 * @param {Card} card
 * @param {Skill} skill
 * @param {unknown} [saved] From an earlier draft's `save`.
 * @returns {Draft}
 */
export function skillDraft(card, skill, saved) {
  const params = schemasOf(card);
  const entry = params?.skills.find(({ skillId }) => skillId === skill.id);
  const schema = params?.schemas.find(({ mediaType }) => mediaType === entry?.canonicalInputMode)?.schema ?? {};
  const anyFiles = skill.inputModes.length > PLAIN_MODES ? [{ name: "files", isList: true, least: 0 }] : [];
  const uploads = new Uploads(entry?.files ?? anyFiles, skill.inputModes.slice(1));
  const form = new Form(schema, uploads.element, /** @type {FormState | undefined} */ (saved));
  const notStored = entry?.transient ? "The agent does not store these arguments, and nor does this page." : "";
  return {
    fields: [element("p", { className: "hint" }, notStored), form.element],
    tools: [form.rawToggle],
    isTransient: entry?.transient ?? false,
    async content() {
      const data = form.read();
      if (data === undefined) return undefined;
      return { parts: [{ data }, ...(await uploads.parts())], metadata: { skill: skill.id } };
    },
    save: () => form.save(),
    refuse: (summary, violations) => form.refuse(summary, violations),
    focus: () => form.focus(),
  };
}

/**
 * @param {Card} card
 * @param {import("./follower.js").Follower} follower
 * @param {unknown} [saved]
 * @returns {Draft}
 */
export function proseDraft(card, follower, saved) {
  const text = Object.assign(textBox(), { id: "prose", value: typeof saved === "string" ? saved : "" });
  const continues = element("input", { type: "checkbox", checked: true });
  const problem = element("p", { className: "problem", role: "alert" });
  return {
    fields: [
      element("label", { htmlFor: text.id }, "Text"),
      text,
      element("label", { className: "check" }, continues, "Answer the open task, or continue its conversation"),
      problem,
    ],
    tools: [],
    // It could be a call of any skill.
    isTransient: schemasOf(card)?.skills.some(({ transient }) => transient) ?? false,
    async content() {
      problem.textContent = "";
      // An empty message would accept a draft.
      if (!text.value.trim()) return undefined;
      const task = continues.checked ? follower.task : undefined;
      const answers = task && (asksMe(task) || (isPaused(task) && roleIn(task) === "operator"));
      return { parts: [{ text: text.value }], ...(answers ? { taskId: task.id } : { contextId: task?.contextId }) };
    },
    // A "yes" that stayed could be sent to the next question too.
    sent: () => (text.value = ""),
    save: () => text.value,
    refuse: (summary) => problem.replaceChildren(...words(summary)),
    focus() {
      text.focus();
      return true;
    },
  };
}
