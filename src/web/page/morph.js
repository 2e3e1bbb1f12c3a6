// Making part of the page match new HTML, with as few changes as that takes. An element that is in
// both stays the same element, so it keeps the focus, its selection and whatever is typed in it.

import { clock, findAll, findFields, pause } from "./dom.js";

/** These are the reader's or the scripts', and the server has no say in them after the first drawing. */
const OWN_ATTRIBUTES = ["open", "aria-busy", "data-loaded", "data-picked", "data-shown", "data-changed", "data-chosen"];
/** A press that lasts longer is no click. */
const LONGEST_PRESS_MS = 2000;
/** A click comes a moment after its press has ended. */
const CLICK_WITHIN_MS = 150;

let stillUntil = 0;
addEventListener("pointerdown", () => (stillUntil = performance.now() + LONGEST_PRESS_MS), true);
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (stillUntil = performance.now() + CLICK_WITHIN_MS), true);

/** Nothing may move between a press and its click. */
export async function untilStill() {
  while (performance.now() < stillUntil) await pause(30);
}

/**
 * Only the server's own HTML is ever parsed.
 * @param {string} html
 */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  findAll("time", template.content).forEach((time) => (time.textContent = clock(time.getAttribute("datetime") ?? "")));
  return template.content;
}

/**
 * @param {Element} target
 * @param {DocumentFragment} content
 */
export function morph(target, content) {
  const focused = document.activeElement;
  morphChildren(target, content);
  if (focused === document.activeElement || !(focused instanceof HTMLElement)) return;
  // It has moved, or has been made again in another list.
  const same = focused.isConnected ? focused : document.getElementById(focused.id);
  same?.focus({ preventScroll: true });
}

/**
 * @param {Element} parent
 * @param {ParentNode} wanted
 */
function morphChildren(parent, wanted) {
  const ids = new Set([...wanted.children].map(idOf));
  const named = new Map();
  for (const child of [...parent.children].filter(idOf)) {
    if (ids.has(child.id)) named.set(child.id, child);
    else if (!mustStay(child)) child.remove();
  }
  let place = parent.firstChild;
  for (const node of [...wanted.childNodes]) {
    while (place && isLeftAlone(place, named)) place = place.nextSibling;
    const same = idOf(node) ? named.get(idOf(node)) : place && !idOf(place) && place.nodeName === node.nodeName ? place : null;
    if (same === place && place) place = place.nextSibling;
    else parent.insertBefore(same ?? node, place);
    if (same) morphNode(same, node);
  }
  for (let next; place; place = next) {
    next = place.nextSibling;
    if (!isLeftAlone(place, named)) place.remove();
  }
}

/**
 * @param {Node} node
 * @param {Node} wanted
 */
function morphNode(node, wanted) {
  if (!(node instanceof Element && wanted instanceof Element)) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  const names = new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()]);
  for (const name of [...names].filter((each) => !OWN_ATTRIBUTES.includes(each))) {
    const value = wanted.getAttribute(name);
    if (value === null) node.removeAttribute(name);
    else if (value !== node.getAttribute(name)) node.setAttribute(name, value);
  }
  if (!wanted.hasAttribute("data-src")) node.removeAttribute("data-loaded");
  if (!wanted.matches("[data-own], [data-src]")) morphChildren(node, wanted);
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

/**
 * Whether the server does not have it, and it stays all the same.
 * @param {Node} node
 * @param {Map<string, Element>} named
 */
function isLeftAlone(node, named) {
  return Boolean(idOf(node)) && !named.has(idOf(node));
}

/**
 * What the scripts have added, and whatever has something typed in it.
 * @param {Element} element
 */
function mustStay(element) {
  const fields = findFields("textarea, input:not([type=checkbox])", element);
  return element.hasAttribute("data-added") || fields.some((field) => field.value !== field.defaultValue);
}
