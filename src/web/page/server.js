// Asking the server, and knowing when it has stopped answering.

import { clock, find, pause } from "./dom.js";
import { recall } from "./memory.js";

const ANSWER_WITHIN_MS = 10_000;
const LONGEST_PAUSE_MS = 5000;

/** The server has answered, and will answer the same again. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Returns the body of the answer. Any error but a `Refusal` means that it is not known what the server did.
 * @param {string} path
 * @param {{body: object, key: string}} [order]
 */
export async function ask(path, order) {
  const headers = { Authorization: `Bearer ${recall("token", "")}`, ...(order && { "Idempotency-Key": order.key }) };
  const sending = order && { method: "POST", body: JSON.stringify(order.body) };
  let response, text;
  try {
    response = await fetch(path, { headers, signal: AbortSignal.timeout(ANSWER_WITHIN_MS), ...sending });
    text = await response.text();
  } catch {
    throw new Error("the server does not answer");
  }
  if (response.ok) return text;
  const isOurs = response.headers.get("Content-Type") === "application/json";
  const why = isOurs ? JSON.parse(text).error : response.status === 404 ? "there is no such page" : `the answer was HTTP ${response.status}`;
  throw response.status < 500 && ![408, 429].includes(response.status) ? new Refusal(why, response.status) : new Error(why);
}

/**
 * Sends one order until it is answered. It goes under one key, so it is carried out once.
 * @param {string} path
 * @param {object} body
 * @param {(why: string) => void} onDoubt
 * @returns {Promise<{id?: string}>}
 */
export async function order(path, body, onDoubt) {
  const key = `page-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
  for (let tries = 0; ; tries++) {
    try {
      return JSON.parse(await ask(`api/${path}`, { body, key }));
    } catch (error) {
      if (error instanceof Refusal) throw error;
      onDoubt(reasonOf(error));
      await backOff(tries);
    }
  }
}

/** @param {number} tries */
export function backOff(tries) {
  return pause(Math.min(500 * 2 ** tries, LONGEST_PAUSE_MS));
}

/** @param {unknown} error */
export function reasonOf(error) {
  return error instanceof Error ? error.message : String(error);
}

let heardAt = 0;

/** @param {string} [trouble] Why what is on the page may be out of date, if it may. */
export function showContact(trouble) {
  const notice = /** @type {HTMLElement} */ (find("#contact"));
  heardAt = trouble ? heardAt : Date.now();
  const words = trouble ? `Out of date: ${trouble}. ${heardAt ? `This is how things stood at ${clock(heardAt)}. ` : ""}Trying again…` : "";
  if (notice.textContent !== words) notice.textContent = words;
  notice.hidden = !trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
}
