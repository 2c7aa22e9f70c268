// One line that says whether the flow is healthy, and what holds it back.

import { byId, set, write } from "./dom.js";
import { clock, duration, percent, plural, sum } from "./format.js";

const MANY_ERRORS = 0.2;
const STALL_SECONDS = 120;

export const isOverdue = (status) =>
  !status.ended && status.checkpoint != null && status.time - status.checkpoint > 2 * status.checkpoint_every + 30;

export function showVerdict(flow) {
  const [tone, headline, ...sentences] = judge(flow);
  set(byId("verdict"), { "data-tone": tone });
  write(byId("headline"), headline);
  write(byId("explanation"), sentences.filter(Boolean).join(" "));
}

function judge({ status, connected }) {
  if (status?.ended)
    return [
      ...ending(status),
      connected ? "" : "The process has exited; the counters are final, but the tables may be older.",
    ];
  if (!connected) {
    const last = status && `These figures are from ${clock(status.time, status.time)} UTC.`;
    return ["bad", "No answer from the flow", last, "This page reconnects as soon as it is back."];
  }
  const worry = sentence(status.reason) ?? manyErrors(status) ?? lateCheckpoint(status);
  const pace = status.bottleneck?.text;
  switch (status.state) {
    case "starting":
      return ["calm", "Starting", "Workers are starting, and the last checkpoint is being loaded."];
    case "stopping":
      return ["calm", "Stopping", "Rows under way are landing, and a last checkpoint follows."];
    case "finishing":
      return ["calm", "Finishing the round", "Its results will be written, and no other will start.", pace];
    case "paused":
      return ["warn", "Paused", sentence(status.reason) ?? "Nothing moves until it is resumed."];
    case "resting":
      return [worry ? "warn" : "calm", "Resting", nextRound(status), worry];
  }
  const trouble = worry ?? stall(status);
  if (trouble) return ["warn", "Needs a look", trouble, pace];
  return ["good", "Healthy", pace ?? "No operator holds the flow back: each has time to spare."];
}

function ending(status) {
  if (status.state === "failed") return ["bad", "Failed", sentence(status.reason), "Its last checkpoint is intact."];
  if (status.state === "stopped") return ["warn", "Stopped", "Its work is saved, and running it again resumes it."];
  if (status.reason) return ["warn", "Finished, but the round was withheld", sentence(status.reason)];
  const errors = sum(Object.values(status.operators).map((operator) => operator.errors));
  const [took, worry] = [duration(status.ended - status.started), manyErrors(status)];
  const done = `Round ${status.round} is done, after ${took} and with ${errors ? plural(errors, "error") : "no errors"}.`;
  return [worry ? "warn" : "good", "Finished", done, worry];
}

function nextRound({ round, next_round: next, time }) {
  if (!next) return "It waits for the next round.";
  return `Round ${round + 1} starts in ${duration(next - time)}, at ${clock(next, time)} UTC.`;
}

function manyErrors(status) {
  for (const [name, { errors, rows_in: taken, rows_out: given }] of Object.entries(status.operators)) {
    const share = errors / Math.max(taken, given + errors);
    if (share > MANY_ERRORS)
      return `"${name}" has had ${plural(errors, "error")}, which is ${percent(share)} of its rows.`;
  }
}

function lateCheckpoint(status) {
  if (isOverdue(status)) return `No checkpoint has been made for ${duration(status.time - status.checkpoint)}.`;
}

/** An answer is one call, and may rightly take long. */
function stall({ still_for: seconds, operators }) {
  const isAnswering = Object.values(operators).some((operator) => operator.phase === "answering");
  if (seconds > STALL_SECONDS && !isAnswering) return `Nothing has moved for ${duration(seconds)}.`;
}

const sentence = (text) => text?.replace(/^[a-z](?![\w-]*:)/, (first) => first.toUpperCase()).replace(/\.?$/, ".");
