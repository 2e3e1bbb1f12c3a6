// What opens on a click: a hold, a worker or a task.
/* global byId, el, button, api, act, clock, lasting, stateOf */
/* exported showSpan, showWorker, showTask */

/**
 * @param {string} title
 * @param {() => Promise<(Node | string)[]>} load
 */
async function showDetails(title, load) {
  const body = await load().catch((error) => [error.message]);
  byId("details-title").textContent = title;
  byId("details-body").replaceChildren(...body);
  if (!byId("details").open) byId("details").showModal();
}

/** @param {[string, string][]} rows */
function logOf(rows) {
  return el("div", "log", ...rows.flatMap(([lead, text]) => [el("span", "faint", lead), el("pre", "", text)]));
}

/**
 * @param {string} path
 * @param {string[]} verbs
 */
function actionsOn(path, verbs) {
  return el("div", "actions", ...verbs.map((verb) => button(verb, () => act(`${path}/${verb}`).then(() => byId("details").close()))));
}

/**
 * The heal is confirmed by a good turn, so the story runs on past the hold's end to that turn.
 * @param {string} worker
 * @param {Span} span
 */
function showSpan(worker, span) {
  showDetails(`${worker} was ${span.state} for ${lasting(Date.parse(span.to) - Date.parse(span.from))}`, async () => {
    /** @type {{events: LogEvent[]}} */
    const { events } = await api(`events?worker=${worker}&${span.seq ? `after=${span.seq - 1}` : "last=30"}`);
    const turn = events.find((event) => event.kind === "turn.ended" && event.at > span.to);
    const story = events.filter((event) => !turn || event.at <= turn.at).slice(0, 60);
    const remedy = span.ended_by ? [el("p", "", `Ended by: ${span.ended_by}`)] : [];
    return [...remedy, el("h3", "", "What happened"), logOf(story.map((event) => [`${clock(event.at)} ${event.kind}`, event.message]))];
  });
}

/** @param {FleetWorker} worker */
function showWorker(worker) {
  showDetails(worker.name, async () => {
    /** @type {{chain: Link[]}} */
    const { chain } = await api(`why/${worker.name}`);
    const task = worker.task ? [button(`task ${worker.task}`, () => showTask(worker.task ?? ""))] : [];
    const actions = actionsOn(`workers/${worker.name}`, worker.paused ? ["resume"] : worker.hold ? ["resume", "pause"] : ["pause"]);
    actions.prepend(...task);
    return [logOf(chain.map((link) => [`${link.subject} (${link.state})`, link.explanation])), actions];
  });
}

/** @param {string} id */
function showTask(id) {
  showDetails(`Task ${id}`, async () => {
    /** @type {[Task, TranscriptLine[], string | null]} */
    const [task, lines, diff] = await Promise.all([api(`tasks/${id}`), api(`tasks/${id}/transcript`), api(`tasks/${id}/diff`).catch((error) => error.message)]);
    const part = (/** @type {string} */ title, /** @type {Node | "" | null} */ body) => (body ? [el("h3", "", title), body] : []);
    const changed = (/** @type {string} */ line) => el("div", { "+": "added", "-": "removed" }[line[0]] ?? "", line || " ");
    const verbs = { done: [], failed: ["retry"], cancelled: ["retry"] }[task.state] ?? ["cancel"];
    return [
      el("p", "", stateOf(task.state), el("span", "faint", ` ${task.hold?.reason ?? task.worker ?? ""}`)),
      ...part("Task", el("pre", "", task.text)),
      ...part("Result", task.result && el("pre", "", task.result)),
      ...part("Pull request", task.pull_request && el("pre", "", `${task.pull_request.url} (${task.pull_request.state})`)),
      ...part("Concerns", task.concerns.length ? logOf(task.concerns.map((concern) => [concern.kind, concern.detail])) : null),
      ...part("Its agent's explanation", task.explanation && el("pre", "", task.explanation)),
      ...part(`Diff of ${task.work?.branch}`, diff && el("pre", "", ...diff.split("\n").map(changed))),
      ...part("Transcript", lines.length ? logOf(lines.map((line) => [`${clock(line.at)} ${line.speaker}`, line.text])) : null),
      actionsOn(`tasks/${id}`, verbs),
    ];
  });
}
