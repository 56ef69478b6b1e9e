// How each kind of pause is answered.

/** @type {Record<string, string>} */
const TITLES = { auth: "Authorization needed", budget: "Over budget", model: "The model has stopped" };

/**
 * @param {string} kind
 * @param {Schema} schema Of the answer.
 * @returns {Controls}
 */
export function controlsFor(kind, schema) {
  const { feedback, accept } = schema.properties ?? {};
  /** @type {Choice} */
  const acceptDraft = { label: "Accept", answer: () => ({ accept: true }), dropsFields: true };
  switch (kind) {
    case "input":
      // Another agent's question may have no schema, and is then answered in words.
      if (Object.keys(schema).every((key) => key === "$schema")) {
        const inWords = { type: "object", properties: { answer: { type: "string" } }, required: ["answer"] };
        /** @type {Choice} */
        const answer = { label: "Answer", answer: (read) => read()?.answer };
        return { title: "Input needed", schema: inWords, choices: [answer] };
      }
      return { title: "Input needed", schema, choices: [{ label: "Answer", answer: (read) => read() }] };
    case "approval":
      return {
        title: "Approval needed",
        schema: grantFields(schema),
        choices: [{ label: "Approve", answer: decide(true) }, { label: "Deny", answer: decide(false) }],
        needsClick: true,
      };
    case "review":
      return {
        title: "Review the draft",
        // With no `feedback`, the feedback is made of files.
        schema: { type: "object", ...(feedback && { properties: { feedback }, required: ["feedback"] }) },
        choices: [{ label: "Revise", answer: (read) => read() }, acceptDraft],
      };
    default:
      return {
        title: TITLES[kind] ?? "Paused",
        choices: [{ label: "Continue", answer: () => ({}) }, ...(accept ? [acceptDraft] : [])],
      };
  }
}

/**
 * @param {boolean} granted
 * @returns {Choice["answer"]}
 */
function decide(granted) {
  return (read) => {
    const fields = read();
    return fields && { ...fields, granted };
  };
}

/**
 * What an approver fills in. The buttons give `granted`.
 * @param {Schema} schema
 * @returns {Schema}
 */
function grantFields({ properties = {}, then }) {
  const fields = Object.entries(properties).filter(([name]) => name !== "granted");
  const required = then?.required?.filter((name) => name !== "granted");
  return { type: "object", properties: Object.fromEntries(fields), required };
}
