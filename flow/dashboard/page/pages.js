// Keeps a grid filled with one page of a table, which the flow searches, sorts and cuts.

import { Refusal, excuse, get } from "./api.js";

const POLL_MS = 1900;

/** Every table is asked for at its next poll: the run has ended, or an action has changed what they show. */
export const renewTables = () => (generation += 1);
let generation = 0;

export class Pages {
  #grid;
  #shown;
  #asked = -Infinity;
  #generation = generation;
  #pending = null;
  #isLoaded = false;

  constructor(query, grid, shown) {
    this.query = query;
    this.#grid = grid;
    this.#shown = shown;
  }

  /** Rows never move under a viewer who has chosen one. */
  poll() {
    if (this.#generation !== generation) return this.#load(() => true);
    if (this.#pending || performance.now() - this.#asked < POLL_MS || this.#grid.checkHeld()) return;
    this.#load(() => !this.#grid.checkHeld());
  }

  change(changes) {
    Object.assign(this.query, changes);
    this.#isLoaded = false;
    this.#load(() => true);
  }

  async #load(isWanted) {
    [this.#asked, this.#generation] = [performance.now(), generation];
    const request = (this.#pending = get("table", this.query).catch((error) => error));
    const answer = await request;
    if (request !== this.#pending) return;
    this.#pending = null;
    if (answer instanceof Error) {
      // Rows that are already shown stay when the flow goes, which is told at the top of the page.
      if (answer instanceof Refusal || !this.#isLoaded) this.#grid.fail(excuse(answer), answer instanceof Refusal);
    } else if (isWanted()) {
      this.#isLoaded = true;
      this.#grid.show(answer, answer.total ? "No row matches." : "No rows.");
      this.#shown(answer);
    }
  }
}
