// Runs before a page's own scripts, and lets flow ask whether the page has settled and what it holds.
(() => {
  const LONGEST_TIMER = 3000; // later ones are not waited for
  const DEEPEST_CHAIN = 4; // a timer that keeps setting itself again is an animation or a poll
  const FIRST_TICKS = 2; // of an interval
  const QUIET = 30;
  const { setTimeout, clearTimeout, setInterval, clearInterval } = window;
  const firstPath = location.pathname;
  const timers = new Set();
  let depth = 0;
  let changes = 0;

  function watched(start, ticks) {
    return (callback, delay = 0, ...rest) => {
      if (typeof callback !== "function") return start(callback, delay, ...rest);
      const own = depth + 1;
      let left = ticks;
      const id = start(() => {
        if (--left <= 0) timers.delete(id);
        depth = own;
        try {
          callback.apply(window, rest);
        } finally {
          depth = 0;
        }
      }, delay);
      if (!(delay * ticks > LONGEST_TIMER) && own <= DEEPEST_CHAIN) timers.add(id);
      return id;
    };
  }
  window.setTimeout = watched(setTimeout, 1);
  window.setInterval = watched(setInterval, FIRST_TICKS);
  window.clearTimeout = (id) => (timers.delete(id), clearTimeout(id));
  window.clearInterval = (id) => (timers.delete(id), clearInterval(id));

  const observer = new MutationObserver(() => changes++);
  observer.observe(document, { subtree: true, childList: true, characterData: true });

  const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

  function shadowRoots(root) {
    const own = [...root.querySelectorAll("*")].map((element) => element.shadowRoot).filter(Boolean);
    return own.flatMap((shadow) => [shadow, ...shadowRoots(shadow)]);
  }

  Object.defineProperty(window, "__flow", {
    value: {
      // True if the page has loaded, waits for no timer, and has not changed for a moment.
      async isQuiet() {
        const before = changes;
        await pause(QUIET);
        await pause(0); // after a stall, let the tasks run that were held up with this one
        return changes === before && timers.size === 0 && document.readyState === "complete";
      },
      has: (selector) => document.querySelector(selector) !== null,
      // To the end of the page, and of each part that scrolls by itself.
      async scroll() {
        const parts = [...document.querySelectorAll("body *")].filter(
          (element) => element.clientHeight > 100 && element.scrollHeight > element.clientHeight,
        );
        for (const part of [document.scrollingElement, ...parts]) part?.scrollTo({ top: 1e9, behavior: "instant" });
        await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
      },
      html() {
        // A script may have changed the address, which is what the page's relative links start from.
        if (location.pathname !== firstPath && !document.querySelector("base[href]")) {
          document.head?.prepend(Object.assign(document.createElement("base"), { href: location.pathname }));
        }
        const root = document.documentElement;
        const inside = root.getHTML?.({ shadowRoots: shadowRoots(document) }) ?? root.innerHTML;
        return `<!DOCTYPE html>${root.cloneNode(false).outerHTML.replace("</html>", "")}${inside}</html>`;
      },
    },
  });
})();
