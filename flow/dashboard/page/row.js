// One row opened: all its fields, and the rows with which its operator explains it.

import { Refusal, get } from "./api.js";
import { byId, html, write } from "./dom.js";
import { label, number, title } from "./format.js";
import { Grid, cell } from "./grid.js";

const dialog = byId("row");
dialog.onclick = ({ target, clientX: x, clientY: y }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
};

export async function openRow(table, page, index) {
  const field = (column, at) => [
    html("dt", {}, label(column.name)),
    html("dd", {}, cell(column, page.rows[index][at])),
  ];
  write(byId("row-title"), table.title);
  byId("row-body").replaceChildren(html("dl", {}, page.columns.flatMap(field)));
  dialog.showModal();
  if (!table.detail) return;

  const [heading, grid] = [html("h3", {}, title(table.detail)), new Grid()];
  byId("row-body").append(heading, grid.element);
  try {
    const detail = await get("detail", { page: page.page, row: index });
    grid.show(detail, "There is none.");
    if (detail.total > detail.rows.length)
      heading.append(`: the first ${detail.rows.length} of ${number(detail.total)}`);
  } catch (error) {
    grid.fail(error instanceof Refusal ? title(error.message) : "The flow is not answering.");
  }
}
