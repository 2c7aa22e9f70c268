// One value of a table. Data is shown as it is: nothing is rounded, grouped or put into other units.

import { html } from "./dom.js";
import { span } from "./format.js";

/** So many digits come of arithmetic. A table has room for the first few, and an opened row shows them all. */
const LONG_FRACTION = /^-?\d{1,4}\.\d{12,}$/;

export const isNumeric = (column) => ["number", "duration"].includes(column.kind);

export function cell(column, value) {
  if (value == null) return html("span", { class: "muted" }, "–");
  if (Array.isArray(value)) return value.flatMap((item) => [html("span", { class: "chip" }, String(item)), " "]);
  if (column.kind === "duration") return span(value);
  if (column.kind === "time") return html("time", {}, value.replace("T", " ").replace(/\+00:00$/, ""));
  const text = String(value);
  if (typeof value === "number" && LONG_FRACTION.test(text))
    return html("span", { class: "digits", title: text }, text);
  const isAddress = /^https?:\/\/[^\s…]+$/.test(text);
  return isAddress ? html("a", { href: text, target: "_blank", rel: "noreferrer" }, text) : text;
}
