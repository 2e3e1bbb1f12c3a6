// Making and finding elements.

/**
 * A string becomes text, and never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement | null}
 */
export function find(selector, within = document) {
  return within.querySelector(selector);
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
export function findAll(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
export function findFields(selector, within = document) {
  return /** @type {HTMLInputElement[]} */ (findAll(selector, within));
}

/**
 * Listens for what happens on any element that fits, now or after a redraw.
 * @template {keyof DocumentEventMap} Type
 * @param {Type} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[Type]) => unknown} listener
 */
export function on(type, selector, listener) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element ? event.target.closest(selector) : null;
    if (element instanceof HTMLElement) listener(element, event);
  });
}

/** @param {number} millis */
export function pause(millis) {
  return new Promise((resolve) => setTimeout(resolve, millis));
}

/** Making a format costs far more than using one. */
const [TODAY, ANOTHER_DAY] = [{}, { month: "short", day: "numeric" }].map(
  (date) => new Intl.DateTimeFormat([], /** @type {Intl.DateTimeFormatOptions} */ ({ ...date, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" })),
);

/**
 * In the reader's own zone.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? TODAY : ANOTHER_DAY).format(date);
}
