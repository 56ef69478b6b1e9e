// Waits between two looks at the server.

/** Only so much of the time goes to polling, however large the replies are. */
const MOST_OF_THE_TIME = 0.1;
const WHILE_HIDDEN = 15_000;

/**
 * Waits at least `least` milliseconds, and longer after a slow look or in a hidden tab. Showing the tab ends the wait.
 * @param {number} least
 * @param {number} began When the last look began, by `performance.now`.
 * @param {AbortSignal} signal It ends the wait too.
 * @returns {Promise<void>}
 */
export function untilNextLook(least, began, signal) {
  const paced = Math.min((performance.now() - began) / MOST_OF_THE_TIME, WHILE_HIDDEN);
  const delay = AbortSignal.timeout(Math.round(document.hidden ? WHILE_HIDDEN : Math.max(least, paced)));
  const shown = new AbortController();
  const end = AbortSignal.any([delay, signal, shown.signal]);
  document.addEventListener("visibilitychange", () => shown.abort(), { signal: end });
  return new Promise((resolve) => (end.aborted ? resolve() : (end.onabort = () => resolve())));
}
