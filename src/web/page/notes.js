// Notes on lines of the diff. They are kept in this browser until they go to the agent, as one message.

import { find, findAll, make, on } from "./dom.js";
import { keep, recall } from "./memory.js";

/** @typedef {import("./memory.js").Note} Note */

function storeName(task = find("#view")?.dataset.task) {
  return `notes ${task}`;
}

/**
 * @param {string} [task] By default, the one that is shown.
 * @returns {Note[]}
 */
function allNotes(task) {
  return recall(storeName(task), []);
}

/** @param {Note} note */
function idOf({ path, line }) {
  return `note ${encodeURIComponent(path)} ${line}`.replaceAll(" ", "-");
}

/**
 * Each note quotes its line, so that it still makes sense once the numbers have moved.
 * @param {string} [task]
 */
export function notesInWords(task) {
  const written = allNotes(task).filter((note) => note.text.trim());
  return written.map(({ path, line, code, text }) => `In ${path}, at ${line}:\n> ${code.trim()}\n${text.trim()}`).join("\n\n");
}

/** Returns what forgets the notes that there now are, and none that is written afterwards. */
export function forgetterOfNotes() {
  const [name, sent] = [storeName(), allNotes().map((note) => JSON.stringify(note))];
  return () => {
    keep(name, recall(name, []).filter((note) => !sent.includes(JSON.stringify(note))));
    drawNotes();
  };
}

/**
 * @param {Note} note
 * @param {string | null} text With none, the note is dropped.
 */
function write(note, text) {
  const notes = allNotes();
  const index = notes.findIndex((other) => idOf(other) === idOf(note));
  notes.splice(index < 0 ? notes.length : index, 1, ...(text === null ? [] : [{ ...note, text }]));
  keep(storeName(), notes);
  drawNotes();
}

/** @param {Note} note */
function editorFor(note) {
  const box = make("textarea", { rows: "2", "aria-label": `Your note on ${note.line} of ${note.path}`, placeholder: "A note on this line" });
  box.value = note.text;
  box.addEventListener("input", () => write(note, box.value));
  return make("div", { id: idOf(note), class: "note", "data-added": "" }, box, remover(note));
}

/** @param {Note} note */
function remover(note) {
  const button = make("button", { type: "button", class: "link", "aria-label": `Remove the note on ${note.line} of ${note.path}` }, "Remove");
  button.addEventListener("click", () => write(note, null));
  return button;
}

/** @param {Note} note */
function rowOf({ path, line, code }) {
  const row = find(`.file[data-path="${CSS.escape(path)}"] [data-line="${line}"]`);
  return row?.querySelector("code")?.textContent === code ? row : null;
}

/** A note whose line has changed, or is not on the page, is shown in the bar, since it will still be sent. */
function drawNotes() {
  const [notes, list] = [allNotes(), find("#notes")];
  findAll(".note").filter((editor) => !notes.some((note) => idOf(note) === editor.id)).forEach((editor) => editor.remove());
  const apart = [];
  for (const note of notes) {
    const [row, editor] = [rowOf(note), document.getElementById(idOf(note))];
    if (row && row.nextElementSibling?.id !== idOf(note)) row.after(editor ?? editorFor(note));
    if (!row && !editor && note.text.trim()) apart.push(note);
  }
  const count = notes.filter((note) => note.text.trim()).length;
  const summary = count ? [make("li", { class: "faint" }, `${count === 1 ? "1 note on a line goes" : `${count} notes on lines go`} with your message.`)] : [];
  const items = [...summary, ...apart.map((note) => make("li", {}, `${note.path}, ${note.line}: ${note.text} `, remover(note)))];
  if (list && list.textContent !== items.map((item) => item.textContent).join("")) list.replaceChildren(...items);
}

on("click", ".line > button", (button) => {
  const row = /** @type {HTMLElement} */ (button.parentElement);
  const path = /** @type {HTMLElement} */ (row.closest(".file")).dataset.path ?? "";
  const note = { path, line: row.dataset.line ?? "", code: row.querySelector("code")?.textContent ?? "", text: "" };
  const earlier = allNotes().find((other) => idOf(other) === idOf(note));
  write(note, earlier?.text ?? "");
  document.getElementById(idOf(note))?.querySelector("textarea")?.focus();
});

document.addEventListener("drawn", drawNotes);
