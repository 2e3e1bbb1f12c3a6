// Sending what the reader decides, and showing what came of it beside the button.

import { find, findFields, make, on, pause } from "./dom.js";
import { keep, readingOf, recall } from "./memory.js";
import { forgetterOfNotes, notesInWords } from "./notes.js";
import { pick } from "./picks.js";
import { ask, order, reasonOf } from "./server.js";
import { redrawNow } from "./view.js";

/** A form takes no second order this soon after one has ended. A double click is then one order, whatever has moved under it. */
const SETTLING_MS = 600;

/**
 * @typedef {object} Order
 * @property {string} path
 * @property {object} body
 * @property {string} [task] Whose it is, if there are several.
 * @typedef {{label: string, about: string, draft: string, typed: string}} Unconfirmed
 */

/** @type {Record<string, string[]>} The terms under "More" that each verb takes. An edit takes all. */
const TERMS = { retry: ["model"], followup: ["model", "verify"] };

let unanswered = 0;
/** What was on its way when a page was closed. Its words go back to their box. */
const leftOver = recall("unconfirmed", /** @type {Unconfirmed[]} */ ([]));
leftOver.forEach(({ draft, typed }) => keep(`draft ${draft}`, [typed, recall(`draft ${draft}`, "")].filter(Boolean).join("\n")));
keep("unconfirmed", []);

function reportUnconfirmed() {
  const all = leftOver.map(({ label, about }) => `“${label}”${about && ` for ${about}`}`).join(", ");
  if (all) show("wait", `The page was closed before this was confirmed: ${all}. Its words are back in their box. See whether it happened before you send it again.`);
}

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
  const unused = Object.keys(changesIn(form)).filter((term) => !TERMS[button.value]?.includes(term));
  if (form.id === "decide" && button.value !== "edit" && unused.length) {
    return report(form, "wait", `You have changed its ${unused.join(" and ")} under “More”, which “${label}” would drop, so nothing was done. Save or undo that first.`);
  }
  const [orders, forgetNotes, typed] = [ordersOf(form, button.value, text), forgetterOfNotes(), use ? box.value : ""];
  if (!orders.length) return report(form, "wait", "Pick a task first.");
  // The box is emptied now, so that nothing typed from here on can be taken for what was sent.
  if (typed) setText(box, "");
  find("#more", form)?.removeAttribute("open");
  form.ariaBusy = "true";
  const pending = { label, about: subjectOf(form), draft: box.dataset.draft, typed };
  keep("unconfirmed", [...recall("unconfirmed", []), pending]);
  const refusals = await send(form, label, orders);
  keep("unconfirmed", recall("unconfirmed", []).filter((other) => JSON.stringify(other) !== JSON.stringify(pending)));
  delete form.dataset.picked;
  if (refusals && typed) setText(box, [typed, box.isConnected ? box.value : recall(`draft ${box.dataset.draft}`, "")].filter(Boolean).join("\n"));
  if (!refusals && use) forgetNotes();
  if (!refusals) resetTerms(form);
  redrawNow();
  await pause(SETTLING_MS);
  form.ariaBusy = null;
}

/**
 * Only a reset makes a field follow the server again.
 * @param {HTMLFormElement} form
 */
function resetTerms(form) {
  const kept = new Map(findFields("#text, #place", form).map((field) => [field, field.value]));
  form.reset();
  kept.forEach((value, field) => (field.value = value));
}

/**
 * Throws if an order for many would do something else to this one than the reader can have meant.
 * @param {string} task
 * @param {string} path
 */
async function checkPicked(task, path) {
  if (notesInWords(task)) throw new Error("it has notes on lines, which go from its own page");
  if (path.endsWith("/reject") && JSON.parse(await ask(`api/tasks/${task}`)).question?.kind === "on-done") {
    throw new Error("only its on_done has failed, so this would mark it done; decide on its own page");
  }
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
      if (task) await checkPicked(task, path);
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
  if (!form.matches(".bulk")) {
    const flags = Object.fromEntries(findFields("[data-flag]", form).map((box) => [box.dataset.flag, box.checked]));
    const version = (verb === "edit" && form.dataset.picked) || form.dataset.version;
    return [{ path: `${form.dataset.post}/${verb}`, body: { text, changes, version, ...flags } }];
  }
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
  show(tone, form.isConnected || !subjectOf(form) ? "" : `For ${subjectOf(form)}: `, ...words);
}

/** @param {HTMLFormElement} form */
function subjectOf(form) {
  return form.dataset.post?.replace("s/", " ") ?? "";
}

/**
 * @param {string} tone
 * @param {(Node | string)[]} words
 */
function show(tone, ...words) {
  const dismiss = make("button", { type: "button", class: "link dismiss" }, "Dismiss");
  const outcome = make("p", { class: `outcome ${tone}` }, ...words, " ", dismiss);
  const place = find("#outcome") ?? find("main")?.appendChild(make("div", { id: "outcome", class: "bar", role: "status", "data-added": "" }));
  place?.replaceChildren(outcome);
}

on("click", ".dismiss", (button) => button.parentElement?.remove());
on("click", "button[value], #next", (_, event) => event.detail > 1 && event.preventDefault());
// Enter in a field would press the form's first button, which may be Approve.
on("keydown", "#decide input", (_, event) => event.key === "Enter" && event.preventDefault());
on("submit", "#decide, #add", (element, event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (element);
  if (!form.ariaBusy && event.submitter instanceof HTMLButtonElement) submit(form, event.submitter);
});
// An edit is of the task as it was when the reader began to type.
on("input", "#edit", (fields) => {
  const { dataset } = /** @type {HTMLElement} */ (fields.closest("form"));
  dataset.picked ??= dataset.version;
});
document.addEventListener("drawn", reportUnconfirmed, { once: true });
addEventListener("beforeunload", (event) => unanswered && event.preventDefault());
