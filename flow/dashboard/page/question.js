// A box in which the viewer asks an operator something.

import { get } from "./api.js";
import { html } from "./dom.js";
import { explain } from "./explanation.js";
import { browse } from "./row.js";

export function question(operator, { name, title, placeholder }) {
  const box = html("input", { type: "text", placeholder, required: "", spellcheck: false, autocapitalize: "off" });
  const answer = html("div", { class: "explanation", "aria-live": "polite" });
  function submit(event) {
    event.preventDefault();
    explain(answer, get("reply", { operator, question: name, text: box.value }), browse);
  }
  const form = html("form", { submit }, html("label", {}, html("strong", {}, title), box), html("button", {}, "Ask"));
  return html("section", { class: "question" }, form, answer);
}
