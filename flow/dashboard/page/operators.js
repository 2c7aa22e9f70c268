// The panel of the chosen operator, built from what it has declared. The address's fragment names it.

import { browser } from "./browser.js";
import { counters } from "./counters.js";
import { byId, html, write } from "./dom.js";
import { label, number } from "./format.js";
import { tabs } from "./tabs.js";

const ALWAYS_SHOWN = [undefined, "main", "errors"];

export function operators(flow) {
  const names = Object.keys(flow.status.operators);
  const fragments = names.map((name) => `#${encodeURIComponent(name)}`);
  let update;
  const bar = tabs(names, { "aria-label": "Operators" }, (index) => {
    if (update) history.replaceState(null, "", fragments[index]);
    update = panel(flow, names[index]);
    update();
  });
  byId("operator-tabs").replaceChildren(bar.element);
  bar.choose(Math.max(0, fragments.indexOf(location.hash)));

  byId("live").onclick = (event) => {
    const index = fragments.indexOf(event.target.closest("a")?.getAttribute("href"));
    if (index < 0) return;
    event.preventDefault();
    bar.choose(index);
    bar.buttons[index].focus({ preventScroll: true });
    byId("operators").scrollIntoView();
  };
  return () => update();
}

function panel(flow, operator) {
  const declared = flow.layout[operator];
  const recent = (output) => ({
    output,
    title: { main: "Recent rows", errors: "Errors" }[output] ?? `Recent ${label(output)}`,
  });
  const sources = [...declared.tables, ...declared.outputs.map(recent)];
  const [figures, holder] = [counters(declared.counters), html("div", { role: "tabpanel" })];
  let shown;
  const bar = tabs(
    sources.map((source) => source.title),
    { class: "choices", "aria-label": "Tables" },
    (index) => {
      shown = browser(operator, sources[index]);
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
  byId("panel").replaceChildren(about, ...figures.elements, html("div", { class: "sources" }, bar.element), holder);
  bar.choose(0);

  return () => {
    const status = flow.status.operators[operator];
    figures.update(status);
    // An output that nothing reads is often not produced at all.
    sources.forEach(
      ({ output }, at) => (bar.buttons[at].hidden = !ALWAYS_SHOWN.includes(output) && !status.outputs[output]),
    );
    write(bar.buttons.at(-1), status.errors ? `Errors (${number(status.errors)})` : "Errors");
    shown.poll();
  };
}
