// Following the fleet, and the parts of the page that are lists.
/* global byId, el, button, api, act, lasting, dollars, toneOf, stateOf, drawTimeline, drawPlots, showTask */

const LANES_AT_A_TIME = 50;
const BREATH_MS = 400;
let lanesShown = LANES_AT_A_TIME;

/**
 * @param {string} tone
 * @param {string} words
 * @param {string[]} problems
 */
function drawVerdict(tone, words, problems) {
  byId("verdict").className = tone;
  byId("verdict").textContent = words;
  byId("findings").replaceChildren(...problems.map((problem) => el("li", "", problem)));
}

/**
 * An entry that is still there is left alone, with whatever has been typed in it.
 * @param {InboxItem[]} items
 */
function drawInbox(items) {
  const [list, keyOf] = [byId("inbox"), (/** @type {InboxItem} */ item) => JSON.stringify(item)];
  const entries = new Map([...list.children].map((entry) => [entry.getAttribute("data-key"), entry]));
  entries.forEach((entry, key) => items.some((item) => keyOf(item) === key) || entry.remove());
  for (const item of items.filter((each) => !entries.has(keyOf(each)))) {
    const isTask = /^\d+$/.test(item.subject);
    const entry = el("li", "", el("p", "faint", `${isTask ? "task " : ""}${item.subject} · ${item.kind}`), el("p", "words", item.text));
    entry.setAttribute("data-key", keyOf(item));
    entry.append(["incident", "merge"].includes(item.kind) ? el("p", "faint", item.fix) : decisions(item, isTask));
    list.append(entry);
  }
  byId("waiting").hidden = !items.length;
  document.title = items.length ? `(${items.length}) Reveille` : "Reveille";
}

/**
 * @param {InboxItem} item
 * @param {boolean} isTask
 */
function decisions(item, isTask) {
  const [form, input] = [el("form", ""), document.createElement("input")];
  const decide = (/** @type {string} */ verb) => act(`${isTask ? "tasks" : "workers"}/${item.subject}/${verb}`, { text: input.value });
  if (["question", "no-report", "review"].includes(item.kind)) {
    input.placeholder = input.ariaLabel = item.kind === "review" ? "What to change" : "Your answer";
    input.required = true;
    form.append(input, el("button", "main", "Answer"));
  }
  form.append(button("Approve", () => decide("approve")), button("Reject", () => decide("reject")));
  if (isTask) form.append(button("Details", () => showTask(item.subject)));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    decide("answer");
  });
  return form;
}

/**
 * @param {Status} status
 * @param {Task[]} tasks
 */
function drawTasks(status, tasks) {
  const counts = (/** @type {Queue} */ queue) => Object.entries(queue.tasks).filter(([, count]) => count).map(([state, count]) => `${count} ${state}`);
  const named = (/** @type {Queue} */ queue) => (status.projects.length > 1 ? `${queue.project}/${queue.name}` : queue.name);
  const account = (/** @type {Account} */ each) => [
    each.cost_today_usd ? `${dollars(each.cost_today_usd)} today` : "no cost reported today",
    ...(each.hold ? ["held"] : []),
    ...(each.used_percent ? [`${each.used_percent}% used`] : []),
    ...(each.resets_at ? [`resets in ${lasting(Date.parse(each.resets_at) - Date.now())}`] : []),
  ];
  const summary = [
    ...status.queues.map((queue) => `queue ${named(queue)}: ${counts(queue).join(", ") || "empty"}`),
    ...status.accounts.map((each) => `account ${each.name}: ${account(each).join(", ")}`),
    ...status.hosts.map((host) => `host ${host.name}: ${host.silent ? "silent" : host.down ? "down" : "up"}`),
  ];
  byId("summary").replaceChildren(...summary.map((line) => el("li", "", line)));

  const [select, names] = [byId("queue"), status.queues.map(named)];
  const usual = names.find((name) => name.split("/").at(-1) === "default");
  if (select.textContent !== names.join("")) select.replaceChildren(...names.map((name) => new Option(name, name, false, name === usual)));
  select.hidden = names.length < 2;

  byId("tasks").replaceChildren(...tasks.reverse().map((task) => {
    const row = button(el("span", "faint", task.id), () => showTask(task.id), `task ${task.id}`);
    row.append(stateOf(task.state), el("span", "", task.text), el("span", "faint", task.worker ?? ""));
    return el("li", "", row);
  }));
}

async function refresh() {
  const since = byId("window").value;
  /** @type {[Overview, Series, Task[]]} */
  const [{ status, doctor, inbox }, series, tasks] = await Promise.all([api("overview"), api(`series?since=${since}`), api("tasks?last=20")]);
  // In a fleet too large to show whole, those in trouble come first.
  const rank = (/** @type {FleetWorker} */ worker) => Number(status.workers.length > lanesShown && ["work", "rest"].includes(toneOf(worker.state)));
  const workers = [...status.workers].sort((one, other) => rank(one) - rank(other)).slice(0, lanesShown);
  const span = `${Math.ceil((Date.parse(series.until) - Date.parse(series.since)) / 1000) + 1}s`;
  const pages = [];
  for (let at = 0; at < workers.length; at += LANES_AT_A_TIME / 2) {
    pages.push(api(`timeline?since=${span}&workers=${workers.slice(at, at + LANES_AT_A_TIME / 2).map((worker) => worker.name)}`));
  }
  const lanes = (await Promise.all(pages)).flat();

  const focused = document.activeElement?.id;
  const errors = doctor.findings.filter((finding) => finding.severity === "error");
  drawVerdict(doctor.healthy ? "work" : "fault", doctor.healthy ? "healthy" : "NOT healthy", errors.map((finding) => `${finding.subject}: ${finding.problem}. Fix: ${finding.fix}`));
  drawInbox(inbox);
  drawTimeline(workers, lanes, series);
  drawPlots(series);
  drawTasks(status, tasks);
  byId("more").hidden = workers.length === status.workers.length;
  byId("more").textContent = `Show more (${workers.length} of ${status.workers.length})`;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.body.dataset.drawnAt ??= String(performance.now());
}

/** Each answer to `changes` comes when there has been one. What cannot be read is never left green. */
async function follow() {
  for (let seen; ; await new Promise((resolve) => setTimeout(resolve, BREATH_MS))) {
    try {
      seen = await api(seen ? `changes?seen=${seen}` : "changes");
      await refresh();
    } catch (error) {
      seen = undefined;
      drawVerdict("fault", "cannot tell", [String(error)]);
    }
  }
}

byId("window").addEventListener("change", refresh);
byId("close").addEventListener("click", () => byId("details").close());
byId("more").addEventListener("click", () => {
  lanesShown += LANES_AT_A_TIME;
  refresh();
});
byId("add").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [queue, project] = byId("queue").value.split("/").reverse();
  if (await act("tasks", { text: byId("text").value, queue, project })) byId("text").value = "";
});
follow();
