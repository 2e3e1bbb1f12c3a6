// What this browser keeps: the token, what was last read of each task, and what is typed and not yet sent.
//
// The token is not a cookie, which a browser would also send to any other server on this host,
// such as one that an agent has started.

/**
 * @typedef {object} Reading
 * @property {string} [version] The task's, when it was last shown with an approval on offer.
 * @property {string} [seen] The commits of its work that were last shown.
 * @property {string} [earlier] Those that were shown before them.
 * @typedef {{path: string, line: string, code: string, text: string}} Note
 */

const READINGS_KEPT = 500;
/** For a browser whose storage is off or full. It lasts until the page is closed. */
const unsaved = new Map();

/**
 * @template T
 * @param {string} name
 * @param {T} otherwise
 * @returns {T}
 */
export function recall(name, otherwise) {
  try {
    return (unsaved.has(name) ? unsaved.get(name) : JSON.parse(localStorage.getItem(name) ?? "null")) ?? otherwise;
  } catch {
    return otherwise;
  }
}

/**
 * @param {string} name
 * @param {unknown} value Nothing is kept of one that is empty.
 */
export function keep(name, value) {
  const isEmpty = value === "" || (Array.isArray(value) && !value.length);
  try {
    if (isEmpty) localStorage.removeItem(name);
    else localStorage.setItem(name, JSON.stringify(value));
    unsaved.delete(name);
  } catch {
    unsaved.set(name, value);
  }
}

/** @returns {[string, Reading][]} The oldest is first. */
function readings() {
  return recall("readings", []);
}

/** @param {string} task */
export function readingOf(task) {
  return new Map(readings()).get(task) ?? {};
}

/**
 * @param {string} task
 * @param {Reading} reading
 */
export function keepReading(task, reading) {
  keep("readings", [...readings().filter(([id]) => id !== task), [task, reading]].slice(-READINGS_KEPT));
}
