// The stream of statuses. It outlives restarts of the flow, and is closed while the tab is hidden.

import { address, get } from "./api.js";

const RETRY_MS = 1000;
const SILENCE_MS = 15_000;

/** `opened(layout, history)` comes first on each connection, then `status(event)` for each, and at last `lost()`. */
export function follow(handlers) {
  let source;
  let timer;
  let attempt = 0;

  function close() {
    attempt += 1;
    source?.close();
    clearTimeout(timer);
  }

  function lose() {
    close();
    handlers.lost();
    timer = setTimeout(open, RETRY_MS);
  }

  function expectNews() {
    clearTimeout(timer);
    timer = setTimeout(lose, SILENCE_MS);
  }

  async function open() {
    close();
    if (document.hidden) return;
    expectNews();
    const mine = attempt;
    const answers = await Promise.all([get("layout"), get("history")]).catch(() => null);
    if (mine !== attempt) return;
    if (!answers) return lose();
    handlers.opened(...answers);
    source = new EventSource(address("events"));
    source.onerror = lose;
    source.onmessage = (message) => {
      expectNews();
      handlers.status(JSON.parse(message.data));
    };
  }

  document.addEventListener("visibilitychange", open);
  open();
}
