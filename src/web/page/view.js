// Showing the view that the address names, and keeping it up to date.

import { find, findAll, findFields, make, on } from "./dom.js";
import { keep, keepReading, readingOf, recall } from "./memory.js";
import { morph, parse, untilStill } from "./morph.js";
import { Refusal, ask, reasonOf, showContact } from "./server.js";

const TYPING_PAUSE_MS = 200;

const app = /** @type {HTMLElement} */ (find("#app"));
/** The address of what is on the page. */
let shown = "";
/** An answer counts only if nothing has been asked for since. */
let lastAsked = 0;
/** @type {Map<string, {top: number, focus: string}>} Where the reader was in each view that they have left. */
const places = new Map();

function address() {
  return location.hash.startsWith("#/") ? location.hash : "#/";
}

/** @param {boolean} isFresh */
function source(isFresh) {
  const [path, query] = address().slice(2).split("?");
  const params = new URLSearchParams(query);
  const task = path.match(/^tasks\/(\d+)$/)?.[1];
  const { seen, earlier } = task ? readingOf(task) : {};
  Object.entries({ seen, earlier, fresh: isFresh && "1" }).forEach(([name, value]) => value && params.set(name, value));
  // Only a view is ever put on the page, whatever the address says.
  return `view/${path.split("/").map(encodeURIComponent).join("/").replaceAll("..", "") || "morning"}?${params}`;
}

/** Throws if the server cannot be reached. */
export async function redraw() {
  const [wanted, asked] = [address(), ++lastAsked];
  const isFresh = wanted !== shown;
  if (isFresh && !find("[inert]")) places.set(shown, { top: scrollY, focus: document.activeElement?.id ?? "" });
  // A view that the address no longer names takes no click and no typing.
  findAll(":scope > :not(#top)", app).forEach((part) => (part.inert = isFresh));
  const content = await ask(source(isFresh)).then(parse, refusalAsView);
  await untilStill();
  if (asked !== lastAsked) return;
  showContact();
  if (isFresh) replaceView(content, wanted);
  else if (isUnread(content)) return holdBack(content);
  else morph(app, content);
  afterDrawing();
}

/** For what the reader does. The loop that follows the fleet has its own pace for trying again. */
export function redrawNow() {
  return redraw().catch((error) => showContact(reasonOf(error)));
}

/** @param {unknown} error */
function refusalAsView(error) {
  if (!(error instanceof Refusal) || error.status === 401) throw error;
  const content = new DocumentFragment();
  const words = [make("h1", {}, "This cannot be shown"), make("p", {}, error.message), make("a", { href: "#/" }, "Go to the morning")];
  content.append(make("main", { id: "refused", class: "narrow" }, ...words));
  return content;
}

/**
 * @param {DocumentFragment} content
 * @param {string} wanted
 */
function replaceView(content, wanted) {
  const isSamePath = shown.split("?")[0] === wanted.split("?")[0];
  app.replaceChildren(content);
  shown = wanted;
  findFields("[data-draft]").forEach((box) => (box.value = recall(`draft ${box.dataset.draft}`, "")));
  const heading = find("h1");
  heading?.setAttribute("tabindex", "-1");
  const place = find("[data-list]") ? places.get(wanted) : undefined;
  (place?.focus ? (document.getElementById(place.focus) ?? heading) : heading)?.focus({ preventScroll: true });
  scrollTo(0, isSamePath ? scrollY : (place?.top ?? 0));
  document.dispatchEvent(new Event("replaced"));
}

/**
 * Whether it offers the approval of something other than what is on the page.
 * @param {DocumentFragment} content
 */
function isUnread(content) {
  const next = find("#view[data-asks]", content);
  return next !== null && next.dataset.version !== find("#view")?.dataset.version;
}

/**
 * Leaves what the reader is reading, with its version, so an approval of it would be refused.
 * @param {DocumentFragment} content
 */
function holdBack(content) {
  const top = find("#top");
  if (top) morph(top, parse(find("#top", content)?.innerHTML ?? ""));
  if (find("#changed")) return;
  const words = find("#view[data-asks]") ? "This has changed since you opened it." : "It has a new version, which waits for you.";
  const show = make("button", { id: "show-changed", type: "button", class: "primary" }, "Read the new version");
  (find("#decide") ?? app).prepend(make("p", { id: "changed", role: "alert" }, words, " ", show));
}

function afterDrawing() {
  const view = find("#view");
  document.title = `${view?.dataset.title ?? "Not found"} · Reveille`;
  if (view?.dataset.task) noteReading(view, view.dataset.task);
  if (find("[data-list]")) {
    keep("list", { address: shown, tasks: findFields("input.one").map((box) => box.value) });
    findFields("input.one").forEach((box) => box.closest("li")?.toggleAttribute("data-changed", hasChangedSinceRead(box)));
  }
  document.body.dataset.drawnAt ??= String(performance.now());
  document.dispatchEvent(new Event("drawn"));
}

/** @param {HTMLInputElement} box */
function hasChangedSinceRead(box) {
  const { version } = readingOf(box.value);
  return Boolean(version && version !== box.dataset.version && box.closest("#questions, #held, #proposals"));
}

/**
 * @param {HTMLElement} view
 * @param {string} task
 */
function noteReading(view, task) {
  const [reading, commits] = [readingOf(task), find("#changes")?.dataset.commits];
  if (view.hasAttribute("data-asks")) reading.version = view.dataset.version;
  if (commits && commits !== reading.seen) [reading.earlier, reading.seen] = [reading.seen, commits];
  keepReading(task, reading);

  const list = recall("list", { address: "#/", tasks: /** @type {string[]} */ ([]) });
  const next = list.tasks.includes(task) ? list.tasks[list.tasks.indexOf(task) + 1] : undefined;
  const link = make("a", { id: "next", class: "button", href: next ? `#/tasks/${next}` : list.address }, next ? "Next" : "List");
  if (!find("#next")) find("#onward")?.append(link);
}

/**
 * A change of filter keeps the form as it is, with the caret in it.
 * @param {HTMLElement} form
 */
function applyFilters(form) {
  const given = findFields("[name]", form).filter((field) => field.value).map((field) => [field.name, field.value]);
  const wanted = `${form.dataset.go}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
  if (wanted === shown || !form.isConnected) return;
  history.replaceState(null, "", (shown = wanted));
  redrawNow();
}

let typing = 0;
on("input", "#filters", (form) => {
  clearTimeout(typing);
  typing = setTimeout(() => applyFilters(form), TYPING_PAUSE_MS);
});
on("submit", "#filters", (form, event) => {
  event.preventDefault();
  applyFilters(form);
});
on("input", "[data-draft]", (box) => keep(`draft ${box.dataset.draft}`, /** @type {HTMLInputElement} */ (box).value));
on("click", "#show-changed", () => {
  shown = "";
  redrawNow();
});
on("click", "#app", (_, event) => {
  const target = /** @type {Node} */ (event.target);
  findAll("details.more[open]").filter((menu) => !menu.contains(target)).forEach((menu) => menu.removeAttribute("open"));
});
history.scrollRestoration = "manual";
addEventListener("hashchange", redrawNow);
