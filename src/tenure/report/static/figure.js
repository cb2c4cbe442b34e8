// The timeline's markup: its toolbar, its two canvases, and what explains them.

import { h } from "./dom.js";

const buttons = (label, named) =>
  h("div", { role: "group", "aria-label": label }, Object.entries(named).map(([id, name]) => h("button", { id }, name)));

const keys = (...names) => names.map((name) => [h("kbd", {}, name), " "]);

export function timelineMarkup() {
  const toolbar = h(
    "div",
    { class: "toolbar screen-only" },
    buttons("Time", { "zoom-in": "Zoom in", "zoom-out": "Zoom out", "zoom-all": "Whole period" }),
    buttons("Rows", { taller: "Taller", shorter: "Shorter" }),
    h("label", {}, "Highlight ", h("select", { id: "highlight" })),
    h("span", { id: "range", class: "note" }),
  );
  const help = h(
    "p",
    { id: "keys", class: "note screen-only" },
    ["Click a run for its story. Drag across the upper chart, or hold ", keys("Ctrl"), "and scroll, to zoom; "],
    ["drag the hosts to pan. Keys: ", keys("+", "-", "0"), "zoom, ", keys("←", "→"), "pan, "],
    [keys("n", "p"), "next and previous run, ", keys("Enter"), "opens it."],
  );
  const hosts = h(
    "div",
    { id: "hosts", tabindex: "0", role: "application", "aria-label": "Timeline of hosts and runs", "aria-describedby": "keys" },
    h("div", { id: "hosts-height" }, h("canvas", { id: "lanes" })),
  );
  const chart = h(
    "figure",
    { id: "chart" },
    h("canvas", { id: "use", role: "img", "aria-label": "GPUs held and GPUs waited for, over time" }),
    hosts,
    h("div", { id: "tip", role: "status" }),
    h("figcaption", {}, help),
  );
  return [toolbar, h("ul", { id: "legend" }), chart];
}
