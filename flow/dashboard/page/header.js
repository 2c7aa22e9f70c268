// The flow's name and state, and the buttons that control it.

import { post } from "./api.js";
import { byId, set, write } from "./dom.js";
import { duration, title } from "./format.js";

const TONES = {
  running: "good",
  finished: "good",
  paused: "warn",
  stopped: "warn",
  interrupted: "bad",
  failed: "bad",
  disconnected: "bad",
};
const QUESTIONS = {
  finish: [
    "Finish the round?",
    "The round ends with what it has, its results are written, and the flow exits.",
    "Finish",
  ],
  stop: [
    "Stop the flow?",
    "It makes a checkpoint and exits. Nothing is lost, and running it again resumes it.",
    "Stop",
  ],
  exit: ["Close the dashboard?", "The run has ended, and its process stays only for this page.", "Close"],
};

export function header(receive) {
  const [pause, finish, stop] = ["pause", "finish", "stop"].map(byId);
  let status;

  /** The order names the run that the viewer was looking at. If it fails that run has gone, and the page will say so. */
  async function send(order, question) {
    const dashboard = status.dashboard.id;
    if (question && !(await agreed(...question))) return;
    await post(order, { dashboard }).then(
      (answer) => receive({ status: answer }),
      () => {},
    );
  }

  pause.onclick = (event) => event.detail < 2 && send(status.paused ? "resume" : "pause"); // a double click is one
  finish.onclick = () => send("finish", QUESTIONS.finish);
  stop.onclick = () => send("stop", QUESTIONS[status.ended ? "exit" : "stop"]);

  return (flow) => {
    if (!flow.connected || flow.status.dashboard.id !== status?.dashboard.id) byId("question").close("no");
    status = flow.status;
    const state = flow.connected || status?.ended ? status.state : "disconnected";
    const canSteer = ["running", "resting", "paused"].includes(state);
    write(byId("state"), title(state));
    set(byId("state"), {
      "data-tone": TONES[state] === "good" && status.health.state !== "ok" ? "warn" : (TONES[state] ?? "calm"),
    });
    pause.disabled = finish.disabled = !canSteer;
    stop.disabled = !flow.connected || state === "stopping";
    if (!status) return;
    pause.hidden = finish.hidden = stop.hidden = status.dashboard.read_only;
    write(pause, status.paused ? "Resume" : "Pause");
    pause.classList.toggle("primary", status.paused && canSteer);
    write(stop, status.ended ? "Close" : "Stop");
    write(byId("name"), status.name);
    write(
      byId("elapsed"),
      `${status.ended ? "ran" : "up"} ${duration((status.ended ?? status.time) - status.started)}`,
    );
    document.title = `${status.health.state === "ok" ? "" : "⚠ "}${status.name} · ${state} · flow`;
  };
}

function agreed(question, consequence, verb) {
  const dialog = byId("question");
  write(byId("question-title"), question);
  write(byId("question-text"), consequence);
  write(byId("question-yes"), verb);
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
