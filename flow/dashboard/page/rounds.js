// The history of rounds. A flow that has had only one has no need of it.

import { browser } from "./browser.js";
import { byId } from "./dom.js";
import { openRow } from "./row.js";

export function rounds(flow) {
  const table = browser({ title: "Round", query: { rounds: true, limit: 5 } }, openRow);
  byId("rounds-table").replaceChildren(table.element);
  return () => {
    byId("rounds").hidden = flow.status.round < 2 && !flow.status.next_round;
    if (!byId("rounds").hidden) table.poll();
  };
}
