// The parts of a view that are fetched by themselves, once they are in sight.

import { find, findAll, make, on } from "./dom.js";
import { morph, parse, untilStill } from "./morph.js";
import { Refusal, ask, reasonOf } from "./server.js";

/** @type {Set<Element>} */
const fetching = new Set();
const sight = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => load(/** @type {HTMLElement} */ (entry.target))),
  { rootMargin: "600px" },
);

/** @param {HTMLElement} part */
function isCurrent(part) {
  return part.dataset.loaded === part.dataset.src;
}

let watching = 0;

/**
 * Watches each part that is missing or out of date. One that is already in sight is fetched at once.
 * Each of thousands of files asks for this as it is drawn, so it is done once for them all.
 */
function watchParts() {
  cancelAnimationFrame(watching);
  watching = requestAnimationFrame(() => {
    sight.disconnect();
    findAll("[data-src]").filter((part) => !isCurrent(part)).forEach((part) => sight.observe(part));
  });
}

/** @param {HTMLElement} part */
async function load(part) {
  if (fetching.has(part) || isCurrent(part) || !part.checkVisibility()) return;
  const source = part.dataset.src ?? "";
  fetching.add(part);
  try {
    const content = parse(await ask(`view/${part.dataset.shown ?? source}`));
    await untilStill();
    morph(part, content);
    part.dataset.loaded = source;
    document.dispatchEvent(new Event("drawn"));
  } catch (error) {
    const isFinal = error instanceof Refusal;
    const words = isFinal ? `This cannot be shown: ${reasonOf(error)}` : `This is missing or out of date: ${reasonOf(error)}. Trying again…`;
    find(":scope > .missing", part)?.remove();
    if (isFinal) part.replaceChildren();
    part.prepend(make("p", { class: "banner missing" }, words));
    // Otherwise the next redraw tries again.
    if (isFinal) part.dataset.loaded = source;
  }
  fetching.delete(part);
}

on("click", "[data-whole]", (button) => {
  const lines = /** @type {HTMLElement} */ (button.closest(".lines"));
  lines.dataset.shown = button.dataset.whole;
  delete lines.dataset.loaded;
  load(lines).then(() => delete lines.dataset.shown);
});

on("click", "[data-jump]", (button) => {
  const file = /** @type {HTMLDetailsElement} */ (document.getElementById(button.dataset.jump ?? ""));
  file.open = true;
  file.scrollIntoView();
  file.querySelector("summary")?.focus({ preventScroll: true });
});

document.addEventListener("toggle", watchParts, true);
document.addEventListener("drawn", watchParts);
