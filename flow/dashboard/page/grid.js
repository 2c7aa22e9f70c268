// Rows as a table. It is updated in place, so the focus and the row under the pointer stay where they are.

import { html, set, write } from "./dom.js";
import { aligned, figure, label, span } from "./format.js";

export function cell(column, value, format) {
  if (value == null) return html("span", { class: "muted" }, "–");
  if (Array.isArray(value)) return value.map((item) => html("span", { class: "chip" }, String(item)));
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return column.kind === "duration" ? span(value) : figure(column.name, value, format);
  if (column.kind === "time") return value.slice(0, 19).replace("T", " ");
  const isAddress = /^https?:\/\/[^\s…]+$/.test(value);
  return isAddress ? html("a", { href: value, target: "_blank", rel: "noreferrer" }, value) : value;
}

export const isNumeric = (column) => ["number", "fraction", "duration"].includes(column.kind);
const alignment = (column) => (isNumeric(column) ? "number" : null);

export class Grid {
  #head = html("tr", {});
  #body = html("tbody", {});
  #table = html("table", { hidden: "" }, html("thead", {}, this.#head), this.#body);
  #note = html("p", {}, "Loading…");
  #options;
  #page;
  element = html("div", { class: "grid" }, this.#table, this.#note);

  /** `open(page, index)` makes the rows clickable, `sort(column)` the headings; `choose(columns)` gives those to show. */
  constructor(options = {}) {
    this.#options = options;
  }

  get hasSelection() {
    return !getSelection().isCollapsed && this.#body.contains(getSelection().anchorNode);
  }

  show(page, whenEmpty) {
    const columns = this.#options.choose?.(page.columns) ?? page.columns;
    const formats = columns.map(({ kind }, at) =>
      kind === "fraction" ? aligned(page.rows.map((row) => row[at])) : undefined,
    );
    const box = (values) => (column, at) =>
      html("td", { class: alignment(column) }, html("div", { dir: "auto" }, cell(column, values[at], formats[at])));
    this.#page = page;
    refill(
      this.#head,
      columns.map((column) => this.#heading(column)),
    );
    while (this.#body.rows.length > page.rows.length) this.#body.lastChild.remove();
    page.rows.forEach((values, index) => {
      refill(this.#body.rows[index] ?? this.#body.appendChild(this.#row(index)), columns.map(box(values)));
    });
    this.#tell(page.rows.length ? null : whenEmpty, null);
  }

  fail(message) {
    this.#tell(message, "problem");
  }

  markSorted(name, isDescending) {
    const order = isDescending ? "descending" : "ascending";
    [...this.#head.cells].forEach((heading, at) =>
      set(heading, { "aria-sort": this.#page.columns[at].name === name ? order : null }),
    );
  }

  #tell(message, kind) {
    this.#table.hidden = Boolean(message);
    set(this.#note, { class: kind, hidden: message ? null : "" });
    write(this.#note, message ?? "");
  }

  #heading(column) {
    const [{ sort }, text] = [this.#options, label(column.name)];
    return html(
      "th",
      { scope: "col", class: alignment(column) },
      sort ? html("button", { click: () => sort(column) }, text) : text,
    );
  }

  #row(index) {
    if (!this.#options.open) return html("tr", {});
    const open = () => this.#options.open(this.#page, index);
    const click = (event) => !event.target.closest("a") && !this.hasSelection && open();
    const keydown = (event) => {
      const row = event.currentTarget;
      const act = {
        Enter: open,
        ArrowDown: () => row.nextSibling?.focus(),
        ArrowUp: () => row.previousSibling?.focus(),
      }[event.key];
      if (!act || event.target !== row) return;
      event.preventDefault();
      act();
    };
    return html("tr", { tabindex: 0, click, keydown });
  }
}

function refill(row, cells) {
  const isSame =
    cells.length === row.cells.length && cells.every((cell, at) => cell.textContent === row.cells[at].textContent);
  if (!isSame) row.replaceChildren(...cells);
}
