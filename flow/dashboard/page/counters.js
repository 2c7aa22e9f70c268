// An operator's counters: single ones as figures, and each family as bars.

import { html, meter, write } from "./dom.js";
import { figure, number, percent, title } from "./format.js";

const MOST_BARS = 50;
const INTAKE = [
  ["Rows in", (status) => number(status.rows_in)],
  ["Rows waiting", (status) => number(status.backlog)],
];
const COMMON = [
  ["Rows out", (status) => number(status.rows_out)],
  ["Busy", (status) => percent(status.busy)],
  ["Blocked", (status) => percent(status.blocked)],
];

export function counters(declared, hasInput) {
  const own = ({ name, description }) =>
    single(title(name), (status) => figure(name, status.counts[name] ?? 0), description);
  const singles = [
    ...declared.filter((counter) => !counter.by).map(own),
    ...[...(hasInput ? INTAKE : []), ...COMMON].map(([name, read]) => single(name, read)),
  ];
  const families = declared.filter((counter) => counter.by).map(family);
  const elementsOf = (parts) => parts.map((part) => part.element);
  return {
    elements: [
      html("dl", { class: "figures" }, elementsOf(singles)),
      html("div", { class: "families" }, elementsOf(families)),
    ],
    update: (status) => [...singles, ...families].forEach((part) => part.update(status)),
  };
}

function single(name, read, description) {
  const value = html("dd", {});
  return {
    element: html("div", { title: description }, html("dt", {}, name), value),
    update: (status) => write(value, read(status)),
  };
}

function family({ name, description, fewest_first: isFewestFirst }) {
  const list = html("ul", {});
  const element = html("section", { class: "family" }, html("h3", {}, title(name)), html("p", {}, description), list);

  function update(status) {
    const members = Object.entries(status.counts)
      .filter(([key, value]) => key.startsWith(`${name}.`) && (value || isFewestFirst))
      .map(([key, value]) => [key.slice(name.length + 1), value])
      .sort(([, one], [, other]) => (isFewestFirst ? one - other : other - one));
    const most = Math.max(1, ...members.map(([, value]) => value));
    const bar = ([member, value]) =>
      html(
        "li",
        { class: value ? null : "is-none" },
        html("span", {}, member),
        meter(value / most),
        html("span", {}, figure(name, value)),
      );
    element.hidden = !members.length;
    list.replaceChildren(...members.slice(0, MOST_BARS).map(bar));
  }
  return { element, update };
}
