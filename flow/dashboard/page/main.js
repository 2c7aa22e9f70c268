// Joins the stream of statuses to the parts of the page.

import { get } from "./api.js";
import { follow } from "./connection.js";
import { byId } from "./dom.js";
import { findings } from "./findings.js";
import { graph } from "./graph.js";
import { header } from "./header.js";
import { operators } from "./operators.js";
import { renewTables } from "./pages.js";
import { rates } from "./rates.js";
import { rounds } from "./rounds.js";
import "./theme.js";
import { showVerdict } from "./verdict.js";
import { vitals } from "./vitals.js";
import { workers } from "./workers.js";

const MOST_POINTS = 900;

/** What every part is shown. A part is a function that builds it from this, and returns its update. */
const flow = { layout: null, history: [], status: null, connected: false };
const showHeader = header(receive);
let updates = [];
let builtFor = null;

function receive({ status, point }) {
  if (status.state !== flow.status?.state && status.ended) renewTables();
  Object.assign(flow, { status, connected: true });
  if (point && status.state !== "starting" && !status.ended) remember(point);
  const shape = JSON.stringify([
    status.name,
    flow.layout,
    status.channels.map(({ source, output, target }) => [source, output, target]),
  ]);
  if (shape !== builtFor) {
    builtFor = shape;
    byId("live").hidden = false;
    updates = [vitals, graph, rates, findings, rounds, operators, workers].map((part) => part(flow));
  }
  show();
}

function remember(point) {
  flow.history.push(point);
  // The flow thins its own history, so that a page left open for days stays small.
  if (flow.history.length > MOST_POINTS)
    get("history").then(
      (history) => (flow.history = history),
      () => {},
    );
}

function show() {
  document.body.classList.toggle("is-lost", !flow.connected && !flow.status?.ended);
  showHeader(flow);
  showVerdict(flow);
  if (flow.connected) for (const update of updates) update();
}

follow({
  opened: (layout, history) => Object.assign(flow, { layout, history }),
  status: receive,
  lost() {
    flow.connected = false;
    show();
  },
});
