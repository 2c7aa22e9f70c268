// What the flow has found: the top of each operator's first table, and the latest of any other results.

import { byId, html, write } from "./dom.js";
import { number, sum } from "./format.js";
import { Grid, isNumeric } from "./grid.js";
import { Pages } from "./pages.js";
import { openRow } from "./row.js";

const ROWS = 7;
const [LETTER, PADDING, TEXT] = [7, 28, 140]; // pixels

export function findings(flow) {
  const cards = sources(flow).map(card);
  byId("findings").replaceChildren(...cards.map(({ element }) => element));
  return () => cards.forEach(({ pages }) => pages.poll());
}

function sources({ layout, status: { operators, channels } }) {
  const tables = Object.keys(operators).flatMap((operator) =>
    layout[operator].tables.slice(0, 1).map((table) => ({ operator, ...table })),
  );
  const isEnd = (name) => !channels.some((channel) => channel.source === name);
  const results = channels
    .filter(
      ({ source, output, target }) =>
        output === "main" && isEnd(target) && !layout[source].tables.length && !layout[target].tables.length,
    )
    .map((channel) => channel.source);
  return [...tables, ...[...new Set(results)].map((operator) => ({ operator, output: "main", title: "Latest rows" }))];
}

function card(source) {
  const { operator, name: table, output } = source;
  const choose = (columns) => leading(columns, grid.element.clientWidth);
  const grid = new Grid({ choose, open: (page, index) => openRow(source, page, index) });
  const all = html("a", { href: `#${encodeURIComponent(operator)}` });
  const heading = html("h2", {}, source.title, html("span", { class: "muted" }, operator));
  const pages = new Pages({ operator, table, output, limit: ROWS }, grid, (page) => {
    write(all, table && page.total > ROWS ? `All ${number(page.total)}` : "Open");
    shareWidth(grid.element.querySelectorAll("th"), page);
  });
  return {
    pages,
    element: html("div", { class: "card" }, html("div", { class: "heading" }, heading, all), grid.element),
  };
}

/** The first columns, as many as fit. Text that follows the figures is taken to be an aside. */
function leading(columns, room) {
  const end = columns.findIndex((column, at) => {
    room -= isNumeric(column) ? PADDING + LETTER * column.name.length : TEXT;
    return at > 1 && (room < 0 || (!isNumeric(column) && isNumeric(columns[at - 1])));
  });
  return end < 0 ? columns : columns.slice(0, end);
}

/** Columns of text share the room by how long their values are, within reason. */
function shareWidth(headings, { columns, rows }) {
  const longest = (at) => Math.max(8, ...rows.map((row) => Math.min(32, String(row[at]).length)));
  const needs = [...headings].map((_, at) => (isNumeric(columns[at]) ? 0 : longest(at)));
  headings.forEach((heading, at) => (heading.style.width = needs[at] ? `${(90 * needs[at]) / sum(needs)}%` : ""));
}
