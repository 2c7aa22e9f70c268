// The panel of the chosen operator, built from what it has declared. The address's fragment names it.

import { browser } from "./browser.js";
import { counters } from "./counters.js";
import { byId, html, write } from "./dom.js";
import { label, number } from "./format.js";
import { question } from "./question.js";
import { openRow } from "./row.js";
import { tabs } from "./tabs.js";

const ALWAYS_SHOWN = [undefined, "main", "errors"];

export function operators(flow) {
  const names = Object.keys(flow.status.operators);
  const fragments = names.map((name) => `#${encodeURIComponent(name)}`);
  let shown;
  const bar = tabs(names, { "aria-label": "Operators" }, (index) => {
    if (shown) history.replaceState(null, "", fragments[index]);
    shown = panel(flow, names[index]);
    shown.update();
  });
  byId("operator-tabs").replaceChildren(bar.element);
  bar.choose(Math.max(0, fragments.indexOf(location.hash)));

  byId("live").onclick = (event) => {
    const link = event.target.closest("a");
    const index = fragments.indexOf(link?.getAttribute("href"));
    if (index < 0) return;
    event.preventDefault();
    bar.choose(index);
    shown.open(link.dataset.title);
    bar.buttons[index].focus({ preventScroll: true });
    byId("operators").scrollIntoView();
  };
  return () => shown.update();
}

function panel(flow, operator) {
  const declared = flow.layout[operator];
  const table = (declaration) => ({ ...declaration, query: { operator, table: declaration.name } });
  const recent = (output) => ({
    output,
    query: { operator, output },
    isRecent: output !== "errors",
    title: { main: "Recent rows", errors: "Errors" }[output] ?? `Recent ${label(output)}`,
  });
  const sources = [...declared.tables.map(table), ...declared.outputs.map(recent)];
  const hasInput = flow.status.channels.some((channel) => channel.target === operator);
  const [figures, holder] = [counters(declared.counters, hasInput), html("div", { role: "tabpanel" })];
  let shown;
  const bar = tabs(
    sources.map((source) => source.title),
    { class: "choices", "aria-label": "Tables" },
    (index) => {
      shown = sources[index].output === "errors" ? errors(sources[index]) : browser(sources[index], openRow);
      holder.replaceChildren(shown.element);
      shown.poll();
    },
  );
  const about = html(
    "p",
    { class: "muted" },
    html("strong", {}, flow.status.operators[operator].type),
    declared.summary,
  );
  const questions = declared.questions.map((asked) => question(operator, asked));
  const choices = html("div", { class: "sources" }, bar.element);
  byId("panel").replaceChildren(about, ...figures.elements, ...questions, choices, holder);
  bar.choose(0);

  function update() {
    const status = flow.status.operators[operator];
    figures.update(status);
    // An output that nothing reads is often not produced at all.
    sources.forEach(
      ({ output }, at) => (bar.buttons[at].hidden = !ALWAYS_SHOWN.includes(output) && !status.outputs[output]),
    );
    write(bar.buttons.at(-1), status.errors ? `Errors (${number(status.errors)})` : "Errors");
    shown.poll();
  }
  const open = (title) => title && bar.choose(sources.findIndex((source) => source.title === title));
  return { update, open };
}

/** The reasons with their counts, and under them the errors themselves. */
function errors(source) {
  const query = { operator: source.query.operator, reasons: true, limit: 5 };
  const reasons = browser({ title: "Reason", detail: "errors", query, isBrief: true }, openRow);
  const each = browser({ ...source, title: "Error" }, openRow);
  const parts = [
    html("h3", {}, "By reason"),
    reasons.element,
    html("h3", {}, "Each error, newest first"),
    each.element,
  ];
  return { element: html("div", { class: "errors" }, parts), poll: () => [reasons, each].forEach((it) => it.poll()) };
}
