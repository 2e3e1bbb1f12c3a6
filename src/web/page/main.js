// Signing in, and following the fleet.

import "./actions.js";
import "./keys.js";
import "./parts.js";
import { find, findFields, on, pause } from "./dom.js";
import { keep, recall } from "./memory.js";
import { Refusal, ask, backOff, reasonOf, showContact } from "./server.js";
import { redraw } from "./view.js";

/** The server answers by then even if nothing has changed, so a silent link is soon noticed. */
const WAIT_SECONDS = 5;
/** The least time between two redraws. */
const BREATH_MS = 400;
/** A page that has not run for this long has been asleep. */
const ASLEEP_MS = 5000;

/** The one that this browser had before a link gave another, which may be an old one. */
let formerToken = "";

/** @param {string} words The token, or an address that has it. */
function keepToken(words) {
  keep("token", words.trim().replace(/^.*\?token=([^#&]*).*$/, "$1"));
}

function askForToken() {
  if (formerToken) {
    keepToken(formerToken);
    formerToken = "";
    return undefined;
  }
  const [app, form] = /** @type {HTMLElement[]} */ ([find("#app"), find("#sign-in")]);
  [app.hidden, form.hidden] = [true, false];
  showContact();
  return new Promise((resolve) => form.addEventListener("submit", resolve, { once: true })).then(() => {
    keepToken(findFields("#token")[0].value);
    [app.hidden, form.hidden] = [false, true];
  });
}

async function follow() {
  for (let seen = "", failures = 0; ; ) {
    try {
      const began = performance.now();
      await redraw();
      failures = 0;
      // A view that is slow to draw is drawn less often.
      await pause(Math.max(BREATH_MS, Math.min(performance.now() - began, 3000)));
      seen = await ask(`api/changes?wait=${WAIT_SECONDS}${seen && `&seen=${seen}`}`);
      if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    } catch (error) {
      seen = "";
      if (error instanceof Refusal && error.status === 401) {
        await askForToken();
      } else {
        showContact(reasonOf(error));
        await backOff(failures++);
      }
    }
  }
}

// What a page shows as it wakes is old, until it has been drawn again.
let hiddenAt = 0;
document.addEventListener("visibilitychange", () => {
  if (document.hidden) hiddenAt = Date.now();
  else if (hiddenAt && Date.now() - hiddenAt > ASLEEP_MS) showContact("this page has been out of sight");
});

on("submit", "#sign-in", (_, event) => event.preventDefault());
if (location.search.startsWith("?token=")) {
  formerToken = recall("token", "");
  keepToken(location.search);
  history.replaceState(null, "", location.pathname + location.hash);
}
follow();
