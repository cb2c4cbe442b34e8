// A worker's output, followed as it is written.

import { h } from "../../report/dom.js";
import { SECOND } from "../../report/words.js";
import { get } from "../../core/api.js";
import { live } from "../../core/live.js";
import { action } from "../../parts/dialog.js";
import { chooser } from "../../parts/form.js";
import { note, prose, sentence } from "../../parts/notes.js";

const KEPT_CHARACTERS = 200_000;
/** A long log is not drawn down whole behind the reader's back. */
const BYTES_UNASKED = 4 << 20;
const COLOURS = /\x1b\[[0-9;?]*[A-Za-z]/g;

/** As a terminal would leave it: a carriage return writes over its line. */
const plain = (text) =>
  text
    .replace(COLOURS, "")
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");

/** Reads one process's output from its start, and keeps the end of what it has read. */
function reader(address, run, worker) {
  const state = {
    text: "",
    offset: 0,
    cut: false,
    more: true,
    live: true,
    allowance: BYTES_UNASKED,
    runs: 0,
    absent: null,
  };
  async function readOn() {
    do {
      const part = await get(`${address}/logs`, { run, worker, offset: state.offset });
      run ??= part.run || null;
      const text = state.text + part.text;
      state.allowance = part.more ? state.allowance - (part.offset - state.offset) : BYTES_UNASKED;
      Object.assign(state, part, {
        text: text.slice(-KEPT_CHARACTERS),
        cut: state.cut || text.length > KEPT_CHARACTERS,
      });
    } while (state.more && state.allowance > 0);
  }
  async function read() {
    if (state.absent || state.allowance <= 0 || !(state.more || state.live)) return state;
    await readOn().catch((problem) => {
      // Such as a pod's, which only kubectl has. The server says so.
      if (![404, 409].includes(problem.status)) throw problem;
      state.absent = problem.message;
    });
    return state;
  }
  // Two reads at once would both take the same part.
  let last = Promise.resolve();
  return () => (last = last.then(read, read));
}

export function logView(address, job) {
  const choice = { run: null, worker: 0 };
  let read = reader(address, null, 0);

  const choose = (name) => (value) => {
    choice[name] = Number(value);
    read = reader(address, choice.run, choice.worker);
    view.refresh();
  };

  function draw(log) {
    if (log.absent) return h("p", { class: "callout" }, prose(sentence(log.absent)));
    const numbers = (many, from) => Array.from({ length: many }, (_, index) => index + from);
    function readOn() {
      log.allowance = BYTES_UNASKED;
      view.refresh();
    }
    const choosers = [
      log.runs > 1 && chooser("Run", numbers(log.runs, 1), log.run, choose("run")),
      job.workers.length > 1 && chooser("Worker", numbers(job.workers.length, 0), choice.worker, choose("worker")),
    ];
    return [
      choosers.some(Boolean) && h("div", { class: "toolbar" }, choosers),
      log.text
        ? h(
            "div",
            { class: "log", role: "region", tabindex: "0", "aria-label": "Output" },
            h("pre", {}, plain(log.text)),
          )
        : h("p", { class: "muted" }, log.live ? "It has written nothing yet." : "It wrote nothing."),
      log.cut && note(prose("Earlier output is left out. `tenure logs` has all of it.")),
      log.more && action("Read on", readOn),
    ];
  }

  const view = live(() => read(), draw, { every: SECOND });
  return view.node;
}
