// What the flow has found: the top of each operator's first table.

import { byId, html, write } from "./dom.js";
import { number } from "./format.js";
import { Grid } from "./grid.js";
import { Pages } from "./pages.js";
import { openRow } from "./row.js";

const ROWS = 7;
const COLUMNS = 4;

export function findings(flow) {
  const names = Object.keys(flow.status.operators).filter((name) => flow.layout[name].tables.length);
  const cards = names.map((name) => card(name, flow.layout[name].tables[0]));
  byId("findings").replaceChildren(...cards.map(({ element }) => element));
  return () => cards.forEach(({ pages }) => pages.poll());
}

function card(operator, table) {
  const grid = new Grid({ most: COLUMNS, open: (page, index) => openRow(table, page, index) });
  const all = html("a", { href: `#${encodeURIComponent(operator)}` });
  const heading = html("h2", {}, table.title, html("span", { class: "muted" }, operator));
  const pages = new Pages({ operator, table: table.name, limit: ROWS }, grid, (page) => {
    write(all, page.total > ROWS ? `All ${number(page.total)}` : "Open");
  });
  return { pages, element: html("div", { class: "card" }, html("div", { class: "heading" }, heading, all), grid.element) };
}
