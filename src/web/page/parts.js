// The page's four scripts are served as one. This one has what the others build with.
/* exported byId, el, button, api, act, clock, lasting, dollars, toneOf, stateOf */

const token = new URLSearchParams(location.search).get("token");

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLInputElement & HTMLDialogElement} */ (document.getElementById(id));
}

/**
 * The only way in which anything reaches the page. A string becomes text, and never markup.
 * @param {string} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
function el(tag, classes, ...children) {
  const element = document.createElement(tag);
  element.className = classes;
  element.append(...children);
  return element;
}

/**
 * @param {Node | string} label
 * @param {() => unknown} onClick
 * @param {string} [key] What finds it again after a redraw, so that it keeps the focus.
 */
function button(label, onClick, key) {
  const element = el("button", "", label);
  element.setAttribute("type", "button");
  element.addEventListener("click", onClick);
  if (key) element.id = key;
  return element;
}

/**
 * @param {string} path
 * @param {object} [body] With one, it is a POST.
 * @returns {Promise<any>}
 */
async function api(path, body) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`api/${path}`, { headers, method: body ? "POST" : "GET", body: body && JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/**
 * Returns whether it was done, and shows why if not.
 * @param {string} path
 * @param {object} body
 */
async function act(path, body = {}) {
  const refusal = await api(path, body).then(() => "", (error) => error.message);
  byId("notice").textContent = refusal;
  byId("notice").hidden = !refusal;
  return !refusal;
}

/** Making a format costs far more than using one. */
const CLOCKS = [false, true].map((weekday) => [false, true].map((second) => (
  new Intl.DateTimeFormat([], { weekday: weekday ? "short" : undefined, hour: "2-digit", minute: "2-digit", second: second ? "2-digit" : undefined, hourCycle: "h23" })
)));

/** @param {string | number} time */
function clock(time, seconds = true) {
  const date = new Date(time);
  return CLOCKS[Number(date.toDateString() !== new Date().toDateString())][Number(seconds)].format(date);
}

/** @param {number} millis */
function lasting(millis) {
  const seconds = Math.max(0, Math.round(millis / 1000));
  if (seconds < 100) return `${seconds}s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 100 ? `${minutes}m` : `${Math.floor(minutes / 60)}h${minutes % 60}m`;
}

/** @param {number} amount */
function dollars(amount) {
  return `$${amount.toFixed(2)}`;
}

const TONES = Object.entries({
  work: ["working", "running", "verifying", "done"],
  rest: ["idle", "starting", "stopping", "stopped", "queued", "cancelled"],
  person: ["needs-input", "paused", "needs-human", "proposed"],
  wait: ["rate-limited", "over-budget", "retrying", "context-full", "blocked"],
});

/**
 * A state that this page does not know is not shown as a good one.
 * @param {string} state
 */
function toneOf(state) {
  return TONES.find(([, states]) => states.includes(state))?.[0] ?? "fault";
}

/** @param {string} state */
function stateOf(state, more = "") {
  return el("span", `state ${toneOf(state)}`, state + more);
}
