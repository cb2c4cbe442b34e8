// One job: how it stands, its stages, progress, output, bill and story.

import { cell, h, table, verdict } from "../report/dom.js";
import { SECOND } from "../report/words.js";
import { href } from "../core/address.js";
import { get } from "../core/api.js";
import { live } from "../core/live.js";
import { island } from "../core/patch.js";
import { may } from "../core/session.js";
import { jobAddress, jobState } from "../parts/jobs.js";
import { heading, row, section } from "../parts/layout.js";
import { linesTable } from "../parts/lines.js";
import { note, refusal, sentence } from "../parts/notes.js";
import { slices } from "../parts/paging.js";
import { fromNow, size, when } from "../parts/spelling.js";
import { jobActions } from "./job/actions.js";
import { logView } from "./job/log.js";
import { runsTable } from "./job/runs.js";
import { progressOf, stagesOf } from "./job/stages.js";

function hindrance({ job, waits_for: waitsFor, estimate }) {
  const cause = waitsFor ?? job.refusal;
  if (!cause || !["waiting", "refused"].includes(job.state)) return null;
  return h(
    "div",
    { class: `callout ${job.state === "refused" ? "bad-edge" : ""}` },
    h("b", {}, job.state === "refused" ? "Why it was refused" : "Why it waits"),
    h("p", {}, refusal(cause)),
    estimate && h("p", {}, "Estimated start ", when(estimate), ` (${fromNow(estimate)}): an estimate, not a promise.`),
  );
}

const breach = ({ promise, cause, clause }) =>
  h(
    "p",
    { class: "callout bad-edge" },
    verdict("bad", `Broken ${promise} promise. `),
    sentence(cause),
    " ",
    h("code", {}, clause),
  );

function standing(why) {
  const { job, progress } = why;
  const judge =
    job.judged_by === "exit-code" ? "self-reported, by its exit code" : job.judged_by && `judged by ${job.judged_by}`;
  const about = [job.tenant, job.class, size(job), job.kind === "service" && "a service", judge];
  return [
    heading(job.name, jobActions(job)),
    h(
      "p",
      { id: "standing" },
      jobState(job.state),
      h(
        "span",
        { class: "muted" },
        about.filter(Boolean).map((each) => ` · ${each}`),
      ),
    ),
    hindrance(why),
    job.broken.map(breach),
    stagesOf(job),
    progressOf(job, progress),
  ];
}

const STORY = { When: "", "What the record shows": "wide", Event: "num" };
const storyRow = ({ event, at, text }) =>
  row(`${event} ${text}`, cell("muted", when(at)), cell("", text), cell("num muted", event));

export function jobPage(query, tenant, name) {
  const address = jobAddress(tenant, name);
  const [runPages, linePages, storyPages] = [10, 20, 50].map((rows) => slices(rows, () => view.redraw()));

  async function load() {
    const why = await get(`${address}/why`);
    return { ...why, progress: why.job.runs.length ? await get(`${address}/progress`) : null };
  }

  const record = ({ job, story, currency }) => [
    job.runs.length > 0 && section("Runs", runPages(job.runs, runsTable)),
    job.lines.length > 0 &&
      section(
        "What it costs",
        linePages(job.lines, (lines) => linesTable(lines, currency, job.lines)),
      ),
    section(
      "Story",
      storyPages(story, (lines) => table("Story", STORY, lines.map(storyRow))),
    ),
    may("read_evidence") &&
      note(
        "Events are numbered as in the tenant's ",
        h("a", { href: href("evidence", { tenant }) }, "evidence packet"),
        ".",
      ),
  ];

  // The output is begun afresh for each run, and otherwise looks after itself.
  const output = ({ job }) =>
    may("read_logs") &&
    job.runs.length > 0 &&
    section(
      "Output",
      island(job.runs.length, () => logView(address, job)),
    );

  const view = live(load, (why) => [standing(why), output(why), record(why)], { every: 2 * SECOND });
  return [h("p", { class: "crumb" }, h("a", { href: href("jobs") }, "Jobs")), view.node];
}
