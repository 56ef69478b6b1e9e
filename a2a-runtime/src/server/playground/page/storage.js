// What the page remembers. A browser's settings or a full quota can forbid that, and the page then just forgets.

import { parse } from "./json.js";

/**
 * A value that is kept under the page's own path, since one origin can serve several agents.
 * @template T
 * @param {() => Storage} storage
 * @param {string} name
 */
function kept(storage, name) {
  const key = `${name} ${location.pathname}`;
  return {
    /** @returns {T | undefined} */
    get() {
      try {
        return parse(storage().getItem(key) ?? "null") ?? undefined;
      } catch {
        return undefined;
      }
    },
    /** @param {T} value */
    set(value) {
      try {
        storage().setItem(key, JSON.stringify(value));
      } catch {
        // See above.
      }
    },
  };
}

/** @type {<T>(name: string) => Kept<T>} */
export const keptInTab = (name) => kept(() => sessionStorage, name);

/**
 * The tasks that this browser has started with no token. They are all that outlasts a tab, and hold no messages.
 * @type {Kept<Summary[]>}
 */
// eslint-disable-next-line no-restricted-globals
export const ownTasks = kept(() => localStorage, "tasks");
