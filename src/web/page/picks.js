// Picking rows of a list, for one order that goes to each.

import { find, findFields, on } from "./dom.js";

/** @type {Map<string, string | undefined>} The version at which each row was picked, so that a visit to one task undoes no pick. */
const picked = new Map();

/** @param {HTMLInputElement} box */
function nameOf(box) {
  return `${location.hash.slice(2)} ${box.value}`;
}

/**
 * It is picked as it now is. If it changes before the order is given, that is refused.
 * @param {HTMLInputElement} box
 * @param {boolean} isPicked
 */
export function pick(box, isPicked, version = box.dataset.version) {
  box.checked = isPicked;
  box.dataset.picked = version;
  if (isPicked) picked.set(nameOf(box), version);
  else picked.delete(nameOf(box));
  countPicked();
}

function countPicked() {
  const count = findFields("input.one:checked").length;
  find("#picked")?.replaceChildren(`${count} picked`);
  if (!count) findFields("input.all").forEach((box) => (box.checked = false));
}

on("change", "input.one, input.all", (element) => {
  const box = /** @type {HTMLInputElement} */ (element);
  const isPicked = box.checked;
  (box.matches(".all") ? findFields("input.one", box.closest("li") ?? document) : [box]).forEach((each) => pick(each, isPicked));
});
document.addEventListener("replaced", () => {
  findFields("input.one").filter((box) => picked.has(nameOf(box))).forEach((box) => pick(box, true, picked.get(nameOf(box))));
});
document.addEventListener("drawn", countPicked);
