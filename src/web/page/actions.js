// Sending what the reader decides, and showing what came of it beside the button.

import { find, findFields, make, on, pause } from "./dom.js";
import { keep, readingOf, recall } from "./memory.js";
import { forgetterOfNotes, notesInWords } from "./notes.js";
import { order, reasonOf } from "./server.js";
import { redrawNow } from "./view.js";

/** A form takes no second order this soon after one has ended. A double click is then one order, whatever has moved under it. */
const SETTLING_MS = 600;

/**
 * @typedef {object} Order
 * @property {string} path
 * @property {object} body
 * @property {string} [task] Whose it is, if there are several.
 */

let unanswered = 0;

/**
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement} button
 */
async function submit(form, button) {
  const [box] = findFields("#text", form);
  const use = button.dataset.text;
  const text = use ? [box.value.trim(), form.id === "decide" ? notesInWords() : ""].filter(Boolean).join("\n\n") : "";
  const label = button.textContent ?? "";
  if (use === "needed" && !text) {
    box.focus();
    return report(form, "wait", `“${label}” needs some words.`);
  }
  if (use === "unused" && text) {
    return report(form, "wait", `“${label}” sends no message, so nothing was done. Send what you have written another way, or remove it.`);
  }
  const [orders, forgetNotes, typed] = [ordersOf(form, button.value, text), forgetterOfNotes(), use ? box.value : ""];
  if (!orders.length) return report(form, "wait", "Pick a task first.");
  // The box is emptied now, so that nothing typed from here on can be taken for what was sent.
  if (typed) setText(box, "");
  find("#more", form)?.removeAttribute("open");
  form.ariaBusy = "true";
  const refusals = await send(form, label, orders);
  if (refusals && typed) setText(box, [typed, box.isConnected ? box.value : recall(`draft ${box.dataset.draft}`, "")].filter(Boolean).join("\n"));
  if (!refusals && use) forgetNotes();
  if (!refusals) findFields(".menu [name]", form).forEach((field) => (field.value = field.defaultValue));
  redrawNow();
  await pause(SETTLING_MS);
  form.ariaBusy = null;
}

/**
 * Returns how many were refused.
 * @param {HTMLFormElement} form
 * @param {string} label
 * @param {Order[]} orders
 */
async function send(form, label, orders) {
  /** @type {(Node | string)[]} */
  const details = [];
  let refusals = 0;
  unanswered++;
  for (const { path, body, task } of orders) {
    report(form, "quiet", `“${label}” is being sent${task ? ` for task ${task}` : ""}…`);
    try {
      const { id } = await order(path, body, (why) => report(form, "wait", `“${label}” is not yet confirmed: ${why}. It is being sent again, and will happen only once.`));
      if (id) details.push(" It is ", make("a", { href: `#/tasks/${id}` }, `task ${id}`), ".");
      findFields(`input.one[value="${task}"]`).forEach((picked) => pick(picked, false));
    } catch (error) {
      refusals++;
      details.push(make("span", { class: "words" }, ` ${task ? `Task ${task}: ` : ""}${reasonOf(error)}.`));
    }
  }
  unanswered--;
  const done = orders.length - refusals;
  const share = orders[0].task ? ` for ${done} of ${orders.length}` : "";
  report(form, refusals ? "bad" : "good", done ? `“${label}” is done${share}.` : `“${label}” was refused.`, ...details);
  return refusals;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} verb
 * @param {string} text
 * @returns {Order[]}
 */
function ordersOf(form, verb, text) {
  const changes = changesIn(form);
  if (form.id === "add") {
    const [queue, project] = findFields("#place", form)[0].value.split("/").reverse();
    return [{ path: "tasks", body: { ...changes, text, queue, project, is_plan: verb === "plan" } }];
  }
  if (!form.matches(".bulk")) return [{ path: `${form.dataset.post}/${verb}`, body: { text, changes, version: form.dataset.version } }];
  return findFields("input.one:checked").map(({ value: task, dataset }) => {
    // A task that was opened is approved as it was read, and not as its row now has it.
    const version = (verb === "approve" && readingOf(task).version) || dataset.picked;
    return { path: `tasks/${task}/${verb}`, body: { text, changes, version }, task };
  });
}

/**
 * The terms that the reader has changed, as the API takes them.
 * @param {HTMLFormElement} form
 */
function changesIn(form) {
  /** @type {Record<string, (value: string) => unknown>} */
  const readers = { priority: Number, after: (ids) => ids.match(/\d+/g) ?? [] };
  const changed = findFields("input[name], [name=new-text]", form).filter((field) => field.value !== field.defaultValue);
  return Object.fromEntries(changed.map(({ name, value }) => [name.replace("new-", ""), (readers[name] ?? String)(value)]));
}

/**
 * @param {HTMLInputElement} box
 * @param {string} text
 */
function setText(box, text) {
  box.value = text;
  if (box.dataset.draft) keep(`draft ${box.dataset.draft}`, text);
}

/**
 * If the reader has gone on to another view meanwhile, it is said there.
 * @param {HTMLFormElement} form
 * @param {string} tone
 * @param {(Node | string)[]} words
 */
function report(form, tone, ...words) {
  const about = form.isConnected || !form.dataset.post ? "" : `For ${form.dataset.post.replace("s/", " ")}: `;
  const dismiss = make("button", { type: "button", class: "link dismiss" }, "Dismiss");
  const outcome = make("p", { class: `outcome ${tone}` }, about, ...words, " ", dismiss);
  const place = find("#outcome") ?? find("main")?.appendChild(make("div", { id: "outcome", class: "bar", role: "status", "data-added": "" }));
  place?.replaceChildren(outcome);
}

/**
 * It is picked as it now is. If it changes before the order is given, that is refused.
 * @param {HTMLInputElement} box
 * @param {boolean} isPicked
 */
function pick(box, isPicked) {
  box.checked = isPicked;
  box.dataset.picked = box.dataset.version;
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
on("click", ".dismiss", (button) => button.parentElement?.remove());
on("click", "button[value]", (_, event) => event.detail > 1 && event.preventDefault());
// Enter in a field would press the form's first button, which may be Approve.
on("keydown", "#decide input", (_, event) => event.key === "Enter" && event.preventDefault());
on("submit", "#decide, #add", (element, event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (element);
  if (!form.ariaBusy && event.submitter instanceof HTMLButtonElement) submit(form, event.submitter);
});
document.addEventListener("drawn", countPicked);
addEventListener("beforeunload", (event) => unanswered && event.preventDefault());
