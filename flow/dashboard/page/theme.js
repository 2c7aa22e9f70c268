// Light or dark: the system's choice, until the viewer makes another.

import { byId, set } from "./dom.js";

const root = document.documentElement;
set(root, { "data-theme": localStorage.getItem("flow-theme") });

byId("theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem("flow-theme");
  else localStorage.setItem("flow-theme", next);
  set(root, { "data-theme": localStorage.getItem("flow-theme") });
};
