// How far a job has come: the six stages, and what the job itself reports.

import { h, verdict } from "../../report/dom.js";
import { figure } from "../../report/words.js";
import { section } from "../../parts/layout.js";
import { note } from "../../parts/notes.js";
import { fromNow, instant, percent, when } from "../../parts/spelling.js";

const STAGES = {
  admit: "Some host passes the rules",
  dispatch: "GPUs are granted",
  reassign: "GPUs are moved to it",
  ready: "The host shows them healthy",
  place: "Every worker runs",
  accept: "Its result is judged",
};

/** Those of its present attempt. What an earlier run reached no longer counts. */
function reached(job) {
  const last = job.runs.at(-1);
  const between = job.state === "waiting" || !last;
  const ofJob = ({ stage, at }) =>
    ["admit", "accept"].includes(stage) || (between && instant(at) >= instant(last?.end ?? 0));
  const stages = [...job.stages.filter(ofJob), ...(between ? [] : last.stages)];
  return new Map(stages.map(({ stage, at }) => [stage, at]));
}

export function stagesOf(job) {
  const times = reached(job);
  const names = Object.keys(STAGES);
  const furthest = names.findLastIndex((name) => times.has(name));
  const underWay = ["waiting", "running", "finished"].includes(job.state);
  const stage = (name, index) => {
    const at = times.get(name);
    const tone = !at ? "none" : name === "accept" && job.state !== "accepted" ? "bad" : "good";
    const absent = index < furthest ? "not needed" : underWay ? "not yet" : "not reached";
    const said = at ? verdict(tone, when(at)) : verdict(tone, absent, index > furthest && underWay ? "○" : undefined);
    return h(
      "li",
      { "data-key": name, class: at && "reached" },
      h("span", { class: "label" }, name),
      said,
      h("small", {}, STAGES[name]),
    );
  };
  return h("ol", { class: "stages", "aria-label": "Stages" }, names.map(stage));
}

export function progressOf(job, progress) {
  if (!progress) return null;
  const { done, total, saved, stop_at: stopAt, steps } = progress;
  const counted =
    done !== null &&
    (total ? `${figure(done)} of ${figure(total)} (${percent(done / total)})` : `${figure(done)} done`);
  const running = job.state === "running";
  if (!running && !counted) return null;
  return section(
    "Progress",
    running &&
      stopAt &&
      h(
        "p",
        { class: "callout" },
        h("b", {}, "Under notice. "),
        "It must stop by ",
        when(stopAt),
        ` (${fromNow(stopAt)}).`,
      ),
    counted &&
      h(
        "p",
        { class: "progress" },
        total > 0 && h("progress", { value: done, max: total, "aria-label": "Progress" }),
        counted,
      ),
    counted || steps.length
      ? note(
          "As the job itself reports. ",
          saved ? ["Its last checkpoint was at ", when(saved), "."] : "It has saved no checkpoint.",
        )
      : h(
          "p",
          { class: "muted" },
          "The job has reported none. If it is interrupted, nothing will show how much work was lost.",
        ),
  );
}
