// What a task says about how it stands, and about who is looking at it.

/** @param {Task} task */
export function isPaused(task) {
  return /_(INPUT|AUTH)_REQUIRED$/.test(task.status.state);
}

/** @param {Task} task */
export function factsOf(task) {
  return task.status.message?.metadata ?? {};
}

/** An approver who has answered sees no more of a task, so for them that is its end. @param {Task} task */
export function hasEnded(task) {
  return /_(COMPLETED|FAILED|CANCELED|REJECTED)$/.test(task.status.state) || factsOf(task).answered !== undefined;
}

/** @param {Task} task */
export function isRunning(task) {
  return !hasEnded(task) && !isPaused(task) && !factsOf(task).wait;
}

/**
 * The server sends an approver the pause alone, and an operator an overview too.
 * @param {Task} task
 * @returns {"owner" | "approver" | "operator"}
 */
export function roleIn(task) {
  if (task.metadata?.overview) return "operator";
  const { waitsFor, answered } = factsOf(task);
  return answered || (waitsFor && !task.metadata?.evidence) ? "approver" : "owner";
}

/** Whether it is paused for whoever is looking. An operator's page cannot tell. @param {Task} task */
export function asksMe(task) {
  return isPaused(task) && roleIn(task) === (factsOf(task).waitsFor ? "approver" : "owner");
}

/** @param {Task} task */
export function stateOf(task) {
  const { answered, wait } = factsOf(task);
  const state = task.status.state.replace("TASK_STATE_", "").replace("_", " ").toLowerCase();
  return answered?.outcome ?? (wait && state === "working" ? "waiting" : state);
}

/** @param {TaskStatus | undefined} status */
export function effectOf(status) {
  return status?.message?.metadata?.continuation?.effectId;
}

/** @param {Message} message */
export function paragraphs(message) {
  return (message.parts.at(-1)?.text ?? "").split("\n\n");
}

/**
 * The question without its last paragraph, which says how to answer in text.
 * @param {Message} message
 */
export function questionOf(message) {
  return paragraphs(message).slice(0, -1).join("\n\n");
}
