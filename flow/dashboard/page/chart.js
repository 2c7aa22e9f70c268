// A small chart that fills its box, starts from zero, and tells the value under the pointer.

import { html, svg } from "./dom.js";

export class Chart {
  #canvas = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  #readout = html("output", { hidden: "" });
  #marks = [];
  element = html(
    "div",
    { class: "chart", pointermove: (event) => this.#point(event), pointerleave: () => (this.#readout.hidden = true) },
    this.#canvas,
    this.#readout,
  );

  /** `points` are [x, y] in the order of x, and `describe(x, y)` puts one in words. */
  line(points, describe) {
    if (points.length < 2) return this.#draw([], []);
    const [first, last, height] = [points[0][0], points.at(-1)[0], scale(points)];
    const marks = points.map(([x, y]) => ({
      x: (100 * (x - first)) / (last - first || 1),
      y: 100 - height(y),
      tell: () => describe(x, y),
    }));
    const path = `M${marks.map(({ x, y }) => `${x.toFixed(2)},${y.toFixed(2)}`).join("L")}`;
    this.#draw(marks, [svg("path", { class: "area", d: `${path}V100H0Z` }), svg("path", { class: "line", d: path })]);
  }

  bars(points, describe) {
    const [slot, height] = [100 / points.length, scale(points)];
    const width = Math.min(0.75 * slot, 8);
    const marks = points.map(([x, y], index) => ({
      x: slot * (index + 0.5),
      y: height(y),
      tell: () => describe(x, y),
    }));
    this.#draw(
      marks,
      marks.map(({ x, y }) => svg("rect", { class: "bar", x: x - width / 2, y: 100 - y, width, height: y })),
    );
  }

  #draw(marks, shapes) {
    this.#marks = marks;
    this.#canvas.replaceChildren(...shapes);
  }

  #point(event) {
    if (!this.#marks.length) return;
    const box = this.element.getBoundingClientRect();
    const distance = (mark) => Math.abs(mark.x - (100 * (event.clientX - box.left)) / box.width);
    const nearest = this.#marks.reduce((best, mark) => (distance(mark) < distance(best) ? mark : best));
    Object.assign(this.#readout, { hidden: false, textContent: nearest.tell() });
    Object.assign(this.#readout.style, { left: `${nearest.x}%`, translate: `${-nearest.x}%` });
  }
}

function scale(points) {
  const top = Math.max(...points.map(([, y]) => y));
  return (y) => (top > 0 ? (100 * Math.max(0, y)) / top : 0);
}
