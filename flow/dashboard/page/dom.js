// Building elements. Strings only ever become text nodes, so crawled text cannot become markup.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);

function fill(element, attributes, children) {
  set(element, attributes);
  element.append(...children.flat().filter((child) => child != null));
  return element;
}

/** Set attributes, or remove those that are null. A function is a listener. */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value == null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}

/** Text that has not changed is left alone, which keeps a selection and spares screen readers. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function meter(share) {
  const level = html("div", {});
  level.style.width = `${100 * Math.min(1, share)}%`;
  return html("div", { class: "meter" }, level);
}
