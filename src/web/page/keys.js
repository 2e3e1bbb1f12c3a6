// The keyboard. The dialog in `assets.rs` lists the keys.

import { find, findAll, findFields, on } from "./dom.js";
import { recall } from "./memory.js";

/** No key decides anything until this long after a view has come, or after a key that may be part of a word. */
const SETTLING_MS = 500;

let settling = 0;

function unsettle() {
  clearTimeout(settling);
  document.body.toggleAttribute("data-settling", true);
  settling = setTimeout(() => document.body.removeAttribute("data-settling"), SETTLING_MS);
}

/**
 * Moves the focus to the next or the last of some elements.
 * @param {string} selector
 * @param {number} by
 */
function step(selector, by) {
  const all = findAll(selector).filter((element) => element.checkVisibility());
  const holder = document.activeElement?.closest(".line, .row, .file");
  const index = all.findIndex((element) => element === document.activeElement || holder?.contains(element));
  all[index < 0 ? 0 : index + by]?.focus();
}

/** @param {number} by */
function goToTask(by) {
  const { address, tasks } = recall("list", { address: "#/", tasks: /** @type {string[]} */ ([]) });
  const index = tasks.indexOf(find("#view")?.dataset.task ?? "");
  const next = by && index >= 0 && tasks[index + by];
  if (find("[data-task]") || !by) location.hash = next ? `#/tasks/${next}` : address;
}

function toggle() {
  const item = document.activeElement?.closest(".row, .file");
  if (item) find("input.one, summary", item)?.click();
}

function search() {
  if (find("#q")) return find("#q")?.focus();
  document.addEventListener("drawn", () => find("#q")?.focus(), { once: true });
  location.hash = "#/tasks";
}

function showKeys() {
  /** @type {HTMLDialogElement} */ (find("#keys")).showModal();
}

/**
 * Only an approval needs no second key.
 * @param {HTMLElement} button
 */
function choose(button) {
  button.closest("details")?.setAttribute("open", "");
  if (!button.checkVisibility()) return;
  findAll("#decide button").forEach((each) => each.toggleAttribute("data-chosen", each === button));
  if (button.id === "do-approve") button.click();
  else if (button.id === "do-edit") find("#edit textarea, .menu input")?.focus();
  else if (button.dataset.text !== "unused") find("#text")?.focus();
  else button.focus();
}

/** Presses the button that a key has chosen, or else the first that needs words. It never approves. */
function sendText() {
  const chosen = document.activeElement?.closest("#edit") ? "#do-edit" : "[data-chosen]:not(#do-approve, [data-text=unused])";
  (find(chosen) ?? find("button[data-text=needed]"))?.click();
}

/** @type {Record<string, () => unknown>} */
const KEYS = {
  j: () => step(".row > a, .file > summary", 1),
  k: () => step(".row > a, .file > summary", -1),
  x: toggle,
  n: () => goToTask(1),
  p: () => goToTask(-1),
  u: () => goToTask(0),
  "/": search,
  "?": showKeys,
};

/**
 * What a key does, if anything.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} target
 */
function meaningOf({ key, ctrlKey, metaKey, altKey, repeat }, target) {
  if (findFields("textarea, select, input:not([type=checkbox])").some((field) => field === target)) {
    if (key === "Escape") return () => target.blur();
    return key === "Enter" && (ctrlKey || metaKey) && !repeat ? sendText : undefined;
  }
  if (ctrlKey || metaKey || altKey || find("dialog[open]")) return undefined;
  if (key === "Escape") return () => find("#more")?.removeAttribute("open");
  if (target.matches(".line > button") && ["ArrowDown", "ArrowUp"].includes(key)) {
    return () => step(".line > button", key === "ArrowDown" ? 1 : -1);
  }
  const button = find(`#decide [aria-keyshortcuts="${CSS.escape(key)}"]`);
  const isSettled = !repeat && !find("[inert], [data-settling]");
  if (key.length === 1 && !"jkx".includes(key)) unsettle();
  return button && isSettled ? () => choose(button) : KEYS[key];
}

on("keydown", "body", (_, event) => {
  const meaning = meaningOf(event, /** @type {HTMLElement} */ (event.target));
  if (!meaning) return;
  event.preventDefault();
  meaning();
});
on("click", "#show-keys", showKeys);
document.addEventListener("replaced", unsettle);
