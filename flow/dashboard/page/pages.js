// Keeps a grid filled with one page of a table, which the flow searches, sorts and cuts.

import { Refusal, get } from "./api.js";

const POLL_MS = 1900;

export class Pages {
  #grid;
  #shown;
  #asked = -Infinity;
  #pending = null;

  constructor(query, grid, shown) {
    this.query = query;
    this.#grid = grid;
    this.#shown = shown;
  }

  poll() {
    if (!this.#pending && performance.now() - this.#asked > POLL_MS && !this.#grid.hasSelection) this.change({});
  }

  async change(changes) {
    Object.assign(this.query, changes);
    this.#asked = performance.now();
    const request = (this.#pending = get("table", this.query).catch((error) => error));
    const answer = await request;
    if (request !== this.#pending) return;
    this.#pending = null;
    if (answer instanceof Refusal) this.#grid.fail(answer.message);
    if (answer instanceof Error) return; // a lost connection is told at the top of the page
    this.#grid.show(answer, answer.total ? "No row matches." : "Nothing yet.");
    this.#shown(answer);
  }
}
