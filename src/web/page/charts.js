// The timeline and the plots.
/* global byId, el, button, clock, lasting, dollars, toneOf, stateOf, showSpan, showWorker */
/* exported drawTimeline, drawPlots */

/**
 * @param {FleetWorker[]} workers
 * @param {Lane[]} lanes
 * @param {Series} series
 */
function drawTimeline(workers, lanes, series) {
  const [start, end] = [Date.parse(series.since), Date.now()];
  const share = (/** @type {string} */ time) => Math.min(100, Math.max(0, (100 * (Date.parse(time) - start)) / (end - start)));
  const ticks = [0, 1, 2, 3, 4].map((n) => el("span", "", clock(start + ((end - start) * n) / 4, end - start < 6e5)));
  byId("axis").replaceChildren(el("div", "", ...ticks));

  const rows = workers.map((worker) => {
    const spans = lanes.find((lane) => lane.worker === worker.name)?.spans ?? [];
    const stripes = spans.map((span) => {
      const tone = toneOf(span.state);
      const held = tone !== "work" && tone !== "rest";
      const stripe = held ? button("", () => showSpan(worker.name, span), `span ${worker.name} ${span.seq}`) : el("div", "");
      stripe.className = tone;
      stripe.title = `${span.state} for ${lasting(Date.parse(span.to) - Date.parse(span.from))} from ${clock(span.from)}`;
      stripe.style.left = `${share(span.from)}%`;
      stripe.style.width = `${share(span.to) - share(span.from)}%`;
      return stripe;
    });
    const name = button(worker.name, () => showWorker(worker), `worker ${worker.name}`);
    return el("div", "lane", name, el("div", "track", ...stripes), stateOf(worker.state, ` ${lasting(end - Date.parse(worker.since))}`));
  });
  byId("lanes").replaceChildren(...rows);
}

/** @param {Series} series */
function drawPlots(series) {
  const [step, points] = [series.step_ms, new Map(series.points.map((point) => [Date.parse(point.at), point]))];
  /** @type {Point[]} */
  const bars = [];
  for (let at = Math.floor(Date.parse(series.since) / step) * step; at <= Date.parse(series.until); at += step) {
    bars.push(points.get(at) ?? { at: new Date(at).toISOString(), done: 0, failed: 0, cost_usd: 0 });
  }
  /**
   * @param {string} id
   * @param {Record<string, "done" | "failed" | "cost_usd">} parts By their tones.
   * @param {(of: (field: "done" | "failed" | "cost_usd") => number) => string} inWords
   */
  const plot = (id, parts, inWords) => {
    const most = Math.max(...bars.map((bar) => Object.values(parts).reduce((sum, field) => sum + bar[field], 0))) || 1;
    byId(id).replaceChildren(...bars.map((bar) => {
      const column = el("div", "", ...Object.entries(parts).map(([tone, field]) => {
        const part = el("div", tone);
        part.style.height = `${(100 * bar[field]) / most}%`;
        return part;
      }));
      column.title = `${clock(bar.at)}: ${inWords((field) => bar[field])}`;
      return column;
    }));
    const total = inWords((field) => bars.reduce((sum, bar) => sum + bar[field], 0));
    byId(id).ariaLabel = byId(`${id}-sum`).textContent = `${total}; each bar is ${lasting(step)}`;
  };
  plot("finished", { work: "done", fault: "failed" }, (of) => `${of("done")} done, ${of("failed")} failed`);
  plot("cost", { person: "cost_usd" }, (of) => dollars(of("cost_usd")));
}
