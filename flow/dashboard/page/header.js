// The flow's name and state, and the buttons that control it.

import { post } from "./api.js";
import { byId, set, write } from "./dom.js";
import { duration, title } from "./format.js";

const TONES = {
  running: "good",
  finished: "good",
  paused: "warn",
  stopped: "warn",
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
  // If the request fails the flow has gone, and the connection will say so.
  const send = (action) =>
    post(action).then(
      (status) => receive({ status }),
      () => {},
    );
  let status;

  pause.onclick = () => send(status.paused ? "resume" : "pause");
  finish.onclick = async () => (await agreed(...QUESTIONS.finish)) && send("finish");
  stop.onclick = async () => (await agreed(...QUESTIONS[status.ended ? "exit" : "stop"])) && send("stop");

  return (flow) => {
    status = flow.status;
    const state = flow.connected || status?.ended ? status.state : "disconnected";
    const canSteer = ["running", "resting", "paused"].includes(state);
    write(byId("state"), title(state));
    set(byId("state"), { "data-tone": TONES[state] ?? "calm" });
    pause.disabled = finish.disabled = !canSteer;
    stop.disabled = !flow.connected || state === "stopping";
    if (!status) return;
    write(pause, status.paused ? "Resume" : "Pause");
    pause.classList.toggle("primary", status.paused && canSteer);
    write(stop, status.ended ? "Close" : "Stop");
    write(byId("name"), status.name);
    write(
      byId("elapsed"),
      `${status.ended ? "ran" : "up"} ${duration((status.ended ?? status.time) - status.started)}`,
    );
    document.title = `${status.name} · ${state} · flow`;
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
