// Each operator's rate over time. They differ by orders of magnitude, so each has a chart and a scale of its own.

import { Chart } from "./chart.js";
import { byId, html, set, write } from "./dom.js";
import { clock, rate } from "./format.js";

const STEPS = 80;
const SHORTEST_STEP = 3;

export const isFed = (status, name) => status.channels.some((channel) => channel.target === name && !channel.feedback);

/** The rows a second that an operator takes or, if it is a source, gives. */
export const rateOf = (status, name) => status.operators[name][isFed(status, name) ? "rate_in" : "rate_out"];

export function rates(flow) {
  const rows = Object.keys(flow.status.operators).map((name) => ({
    name,
    now: html("strong", {}),
    peak: html("small", {}),
    chart: new Chart(),
  }));
  const line = ({ name, now, peak, chart }) =>
    html("div", { class: "rate" }, html("p", {}, html("span", {}, name), html("span", {}, now, peak)), chart.element);
  byId("rates").replaceChildren(...rows.map(line));

  const choices = [...byId("span").children];
  for (const choice of choices) {
    choice.onclick = () => {
      for (const other of choices) set(other, { "aria-pressed": other === choice });
      update();
    };
  }

  function update() {
    const { status, history } = flow;
    const seconds = Number(choices.find((choice) => choice.ariaPressed === "true").dataset.seconds);
    const steps = stepsOf(history.filter((point) => point.time >= history.at(-1).time - seconds));
    const describe = (time, value) => `${rate(value)}/s at ${clock(time, status.time)}`;
    for (const { name, now, peak, chart } of rows) {
      write(now, rate(rateOf(status, name)));
      const rateIn = ([from, to]) => Math.max(0, to.rows[name] - from.rows[name]) / (to.time - from.time);
      const most = Math.max(0, ...steps.map(rateIn), rateOf(status, name));
      write(peak, most ? ` peak ${rate(most)}` : "");
      chart.line(
        steps.map((step) => [step[1].time, rateIn(step)]),
        describe,
      );
    }
    const ends = steps.length > 1 ? [steps[0], steps.at(-1)].map(([, to]) => clock(to.time, status.time)) : [];
    write(byId("rates-axis"), ends.length ? `${ends.join(" to ")} UTC` : "");
    byId("rates").parentElement.hidden = Boolean(status.ended) && !ends.length; // the run was too short to chart
  }
  return update;
}

/** Each point with an earlier one, far enough back to even out the batches. */
function stepsOf(points) {
  const width = points.length ? Math.max(SHORTEST_STEP, (points.at(-1).time - points[0].time) / STEPS) : 0;
  let from = 0;
  return points.slice(1).map((to) => {
    while (to.time - points[from + 1].time >= width) from += 1;
    return [points[from], to];
  });
}
