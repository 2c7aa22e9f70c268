// A crawled page with some values marked in it.
//
// It is parsed into a document that has no window, which runs and loads nothing. What is shown is built anew from that
// one's text and a list of plain elements, with none of its attributes but a table cell's spans.

import { cell } from "./cell.js";
import { html } from "./dom.js";

const names = (list) => new Set(list.split(" "));
const KEPT = names(
  "p div span br hr ul ol li dl dt dd table caption thead tbody tfoot tr th td b strong i em u s small sub sup code pre " +
    "blockquote cite h1 h2 h3 h4 h5 h6",
);
const BLOCKS = names(
  "body title main header footer nav section article aside figure figcaption form fieldset address center details " +
    "summary option",
);
const DROPPED = names("script style template iframe object svg math noembed noframes");
const COLOURS = 4;
const MOST_OCCURRENCES = 200;

export function markedPage({ url, html: source, highlights }) {
  const parsed = new DOMParser().parseFromString(source, "text/html");
  const copies = new Map();
  const page = html("div", { class: "crawled", dir: "auto", tabindex: 0 }, copy(parsed.documentElement, copies));
  const places = choose(highlights.map((wanted) => occurrences(page, wanted, holder(parsed, wanted, copies))));
  const marks = places.map((place, index) => place && mark(page, place, highlights[index].label, index % COLOURS));
  const key = highlights.map(({ label }, index) =>
    html("li", { "data-colour": index % COLOURS }, marks[index] ? label : `${label} (not in the page's text)`),
  );
  const first = marks.find((found) => found?.length)?.[0];
  if (first)
    requestAnimationFrame(() => (page.scrollTop = first.offsetTop + depth(first, page) - page.clientHeight / 2));
  const heading = html("div", { class: "heading" }, html("h3", {}, cell({}, url)), html("ul", { class: "key" }, key));
  return html("section", {}, heading, page);
}

/** How far down the page the table cell is in which an element's own offset is counted. */
function depth(element, page) {
  const parent = element.offsetParent;
  return parent && parent !== page ? parent.offsetTop + depth(parent, page) : 0;
}

function copy(node, copies) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  // A form's fields hide its own properties, so those are read from the prototypes.
  if (!(node instanceof Element)) return null;
  const name = Reflect.get(Element.prototype, "localName", node);
  if (DROPPED.has(name)) return null;
  const spans = ["td", "th"].includes(name) ? { colspan: node.colSpan, rowspan: node.rowSpan } : {};
  const element = html(KEPT.has(name) ? name : BLOCKS.has(name) ? "div" : "span", spans);
  if (name === "a") element.className = "link";
  for (const child of Reflect.get(Node.prototype, "childNodes", node)) element.append(copy(child, copies) ?? "");
  copies.set(node, element);
  return element;
}

function holder(parsed, { selector }, copies) {
  try {
    return selector && copies.get(parsed.querySelector(selector));
  } catch {
    return null; // not a selector that this browser knows
  }
}

/** The text nodes under an element, each with the number of characters before it that are not white space. */
function* texts(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let start = 0; walker.nextNode(); start += bare(walker.currentNode.data).length)
    yield [walker.currentNode, start];
}

/** Without white space, and in lower case where that keeps a character's length. */
const bare = (text) =>
  text
    .replace(/\s/g, "")
    .replace(/\p{Lu}/gu, (one) => (one.toLowerCase().length === one.length ? one.toLowerCase() : one));

/** Where a value stands, as [start, end] in the page's bare text. Places that fill whole text nodes are preferred. */
function occurrences(page, { text }, within) {
  const [whole, wanted, nodes] = [bare(page.textContent), bare(text), [...texts(page)]];
  const from = nodes.find(([node]) => within?.contains(node))?.[1];
  if (!wanted) return [];
  if (from !== undefined && bare(within.textContent).includes(wanted)) {
    const start = whole.indexOf(wanted, from);
    return [[start, start + wanted.length]];
  }
  const found = [];
  for (let at = whole.indexOf(wanted); at >= 0; at = whole.indexOf(wanted, at + 1))
    found.push([at, at + wanted.length]);
  const edges = new Set([...nodes.map(([, start]) => start), whole.length]);
  const exact = found.filter((place) => place.every((edge) => edges.has(edge)));
  return (exact.length ? exact : found).slice(0, MOST_OCCURRENCES);
}

/** One place for each value, as close together as they can be. */
function choose(candidates) {
  const rarest = candidates.filter((places) => places.length).sort((one, other) => one.length - other.length)[0] ?? [];
  const gap = (one, other) => Math.max(0, one[0] - other[1], other[0] - one[1]);
  const nearest = (anchor, places) => places.toSorted((one, other) => gap(anchor, one) - gap(anchor, other))[0];
  const choices = rarest.map((anchor) => {
    const places = candidates.map((each) => (each === rarest ? anchor : nearest(anchor, each)));
    return { places, spread: places.reduce((total, place) => total + (place ? gap(anchor, place) : 0), 0) };
  });
  return choices.sort((one, other) => one.spread - other.spread)[0]?.places ?? [];
}

function mark(page, [start, end], title, colour) {
  return [...texts(page)].flatMap(([node, before]) => {
    if (before >= end || before + bare(node.data).length <= start) return [];
    const offsets = [...node.data.matchAll(/\S/g)]
      .map((match) => match.index)
      .slice(Math.max(0, start - before), end - before);
    if (!offsets.length) return [];
    const [range, element] = [new Range(), html("mark", { title, "data-colour": colour })];
    range.setStart(node, offsets[0]);
    range.setEnd(node, offsets.at(-1) + 1);
    range.surroundContents(element);
    return [element];
  });
}
