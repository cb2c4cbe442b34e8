// The states of a GPU. Each has a mark or a pattern of its own, so that colour never carries one alone.

import { h } from "../../report/dom.js";
import { figure } from "../../report/words.js";
import { bar } from "../../parts/layout.js";

/** By the map's letter. `name` is also its class, and its key in the map's counts. */
export const GPU_STATES = {
  h: { name: "held", mark: "R", words: "Reserved, in use" },
  b: { name: "borrowed", mark: "B", words: "Borrowed or unreserved" },
  n: { name: "notice", mark: "▼", words: "Under notice", notable: true },
  m: { name: "moving", mark: "↔", words: "Moving", notable: true },
  q: { name: "quarantined", mark: "?", words: "Quarantined", notable: true },
  u: { name: "unhealthy", mark: "✗", words: "Unhealthy", notable: true },
  c: { name: "closed", mark: "", words: "Closed", notable: true },
  t: { name: "taken", mark: "T", words: "Taken by other pods" },
  r: { name: "reserved", mark: "r", words: "Reserved, idle" },
  f: { name: "free", mark: "", words: "Free" },
};

export const gpuMark = ({ name, mark }, title) =>
  h("span", { class: `gpu ${name}`, title, "aria-hidden": "true" }, mark);
export const gpuState = (state) => h("span", { class: "nowrap" }, gpuMark(state), ` ${state.words}`);

const present = (counts) => Object.values(GPU_STATES).filter(({ name }) => counts[name]);

export function stateBar(counts) {
  const parts = present(counts).map(({ name }) => [name, counts[name]]);
  return bar(
    parts,
    parts.reduce((sum, [, many]) => sum + many, 0),
  );
}

/** `linked` gives the address for a state's name, if they are to be links. */
export function stateLegend(counts, linked) {
  const entry = (state) => {
    const words = linked ? h("a", { href: linked(state.name) }, state.words) : state.words;
    return h("li", { "data-key": state.name }, gpuMark(state), h("b", {}, figure(counts[state.name])), words);
  };
  return h("ul", { class: "legend" }, present(counts).map(entry));
}

export function countStates(gpus) {
  const counts = {};
  for (const { state } of gpus) counts[state.name] = (counts[state.name] ?? 0) + 1;
  return counts;
}

export const describeCounts = (counts, only = () => true) =>
  present(counts)
    .filter(only)
    .map(({ name, words }) => `${figure(counts[name])} ${words.toLowerCase()}`)
    .join("; ");
