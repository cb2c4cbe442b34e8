// One job's story, in a panel. A broken promise or an invoice line opens it with its own events marked.

import { data, jobs, storyOf, text } from "./data.js";
import { byId, cell, h, link, table, verdict } from "./dom.js";
import { moment } from "./scene.js";
import { showOnTimeline, tip } from "./timeline.js";
import { counted, figure } from "./words.js";

const TONES = { accepted: "good", refused: "bad", rejected: "bad", failed: "bad", expired: "bad", waiting: "unknown" };
export const stateOf = (job) => (TONES[job.state] ? verdict(TONES[job.state], job.state) : job.state);

function storyTable(story, cited) {
  const rows = story.map((line) =>
    h(
      "tr",
      { class: cited.has(line.event) && "cited", "aria-current": cited.has(line.event) && "true" },
      cell("nowrap muted", moment(line.at)),
      cell("stage", line.stage),
      cell(
        "",
        line.tone ? verdict(line.tone, line.said) : line.said,
        line.other ? [" ", link(`Open ${line.other.name}`, () => openJob(line.other, [line.event]))] : [],
      ),
      cell("num muted", line.event),
    ),
  );
  return table("Story", { When: "", Stage: "", "What the record shows": "wide", Event: "num" }, rows, "story");
}

function exclusions(job) {
  if (!job.excluded.length) return [];
  const rows = job.excluded.map(([layer, why, hosts]) => h("tr", {}, [hosts, layer, why].map((each) => cell("", text(each)))));
  return [h("h3", {}, "Hosts it may not use"), table("Excluded hosts", { Hosts: "", "First rule failed": "", Reason: "" }, rows)];
}

export const LINE_COLUMNS = { Item: "wide", "GPU-hours": "num", Rate: "num", Amount: "num", Evidence: "" };

export function lineCells(line) {
  const open = () => (line.job ? openJob(line.job, line.events, line) : openLine(line));
  return [
    cell("", line.what, h("small", {}, `${line.reason} `, h("code", {}, line.clause))),
    ...[line.hours, line.rate, line.amount].map((each) => cell("num", each)),
    cell("nowrap", line.events.length ? link(counted(line.events.length, "event"), open) : "the contract"),
  ];
}

function citation(line) {
  const sum = `${line.what}: ${line.hours} GPU-hours at ${line.rate} is ${line.amount}.`;
  return h("p", { class: "callout" }, h("b", {}, sum), ` The events behind it are marked.`);
}

function openPanel(title, actions, ...content) {
  const dialog = byId("job");
  const close = h("button", { click: () => dialog.close() }, "Close");
  const header = h("header", {}, h("h2", { id: "job-name" }, title), actions, close);
  dialog.replaceChildren(h("div", {}, header, ...content));
  tip("");
  if (!dialog.open) dialog.showModal();
  close.focus();
  dialog.scrollTop = 0;
  dialog.querySelector(".cited")?.scrollIntoView({ block: "nearest" });
}

export function openJob(job, events = [], line = null) {
  const locate = () => {
    byId("job").close();
    showOnTimeline(job);
  };
  const broken = job.broken.map(([promise, cause, clause]) =>
    h("p", {}, verdict("bad", `Broken ${text(promise)} promise`), `: ${text(cause)} `, h("code", {}, text(clause))),
  );
  const bill = job.lines.map((each) => h("tr", {}, lineCells(each)));
  openPanel(
    job.name,
    job.runs.length ? h("button", { click: locate }, "Show on the timeline") : null,
    h("p", {}, stateOf(job), h("span", { class: "muted" }, ` · ${job.tenant} · ${job.serviceClass} · ${job.size}`)),
    job.reason && h("p", { class: "callout" }, `${job.state === "refused" ? "Refused" : "Waiting"} because ${job.reason}`),
    broken,
    line && citation(line),
    storyTable(storyOf(job), new Set(events)),
    exclusions(job),
    bill.length ? [h("h3", {}, "Its invoice lines"), table("Invoice lines", LINE_COLUMNS, bill)] : [],
  );
}

/** A line that belongs to no job, such as a lending credit, cites events of many. */
function openLine(line) {
  const cited = new Set(line.events);
  const found = new Map(data.bounds.map(([event, at, said]) => [event, { event, at, said, stage: null }]));
  for (const job of jobs) {
    if (!job.story.some(([event]) => cited.has(event))) continue;
    for (const each of storyOf(job)) found.set(each.event, { ...each, other: job });
  }
  const story = line.events.filter((event) => found.has(event)).slice(0, 500).map((event) => found.get(event));
  const rest = line.events.length - story.length;
  const more = rest ? h("p", { class: "note" }, `The evidence packet holds ${figure(rest)} more.`) : null;
  openPanel(line.what, null, citation(line), storyTable(story, cited), more);
}
