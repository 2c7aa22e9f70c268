// The workers, local or in a cluster.

import { byId } from "./dom.js";
import { size } from "./format.js";
import { Grid } from "./grid.js";

const COLUMNS = [
  { name: "worker", kind: "text" },
  ...["pid", "calls_in_flight", "calls_done", "memory"].map((name) => ({ name, kind: "number" })),
];
const grid = new Grid();
byId("workers").append(grid.element);

export function workers(flow) {
  return () => {
    const rows = flow.status.workers.map(({ name, pid, in_flight, done, memory }) => [
      name,
      pid,
      in_flight,
      done,
      memory && size(memory),
    ]);
    byId("workers").hidden = !rows.length;
    grid.show({ columns: COLUMNS, rows });
  };
}
