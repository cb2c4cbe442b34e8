// The operator's first page: promises at risk, then what waits for a person, then the pool.

import { cell, h, table, verdict } from "../report/dom.js";
import { counted, figure } from "../report/words.js";
import { href } from "../core/address.js";
import { get } from "../core/api.js";
import { live } from "../core/live.js";
import { may } from "../core/session.js";
import { jobLink } from "../parts/jobs.js";
import { facts, row, section, unit } from "../parts/layout.js";
import { note, sentence } from "../parts/notes.js";
import { slices } from "../parts/paging.js";
import { percent, some } from "../parts/spelling.js";
import { stateBar, stateLegend } from "./map/states.js";
import { queueTable } from "./queue.js";

const sum = (counts) => Object.values(counts).reduce((total, each) => total + each, 0);

export async function loadAttention() {
  const pending = may("read_proposals") ? get("/v1/proposals", { state: "pending" }) : { items: [] };
  const [overview, { items: proposals }] = await Promise.all([get("/v1/overview"), pending]);
  return { overview, proposals };
}

function headline({ at_risk_count: many }) {
  if (!many) return h("h1", {}, "No promise is at risk.");
  return h("h1", {}, verdict("bad", `${counted(many, "promise")} ${many === 1 ? "is" : "are"} at risk.`, "!"));
}

function onlyObserving({ observing }) {
  if (!observing) return null;
  const leftOut = ({ reason, pods, example }) =>
    h("li", {}, `${counted(pods, "pod")} left out, such as ${example}: ${reason}`);
  return h(
    "div",
    { class: "callout" },
    h("b", {}, "Tenure only observes this pool. "),
    `The scheduler is ${observing.scheduler}, so a promise shows as at risk only once it is late.`,
    observing.left_out.length > 0 && h("ul", {}, observing.left_out.map(leftOut)),
  );
}

function risks({ at_risk: listed, at_risk_count: many }, paged) {
  const riskRow = ({ tenant, job, reservation, cause }) => {
    const owed = job ? jobLink(tenant, job) : h("a", { href: href("calendar") }, `${tenant}/${reservation}`);
    return row(
      `${tenant} ${job} ${reservation}`,
      cell("given", owed),
      cell("", job ? "job" : "reservation"),
      cell("", sentence(cause)),
    );
  };
  return [
    many > 0 &&
      paged(listed, (page) => table("Promises at risk", { "Owed to": "", Kind: "", Why: "wide" }, page.map(riskRow))),
    many > listed.length && note(`These are the first ${listed.length}.`),
  ];
}

function duties({ overview, proposals }) {
  const { unknown_effects: unknown, prerequisites_lacking: lacking, lapsed } = overview;
  const duty = (page, tone, title, detail) =>
    h(
      "li",
      { "data-key": title },
      h("a", { href: href(page) }, verdict(tone, title)),
      h("span", { class: "muted" }, detail),
    );
  const listed = [
    unknown > 0 &&
      duty(
        "effects",
        "unknown",
        counted(unknown, "unknown effect"),
        "Moves on a fabric stop until two operators resolve it.",
      ),
    lacking.length > 0 &&
      duty("prerequisites", "bad", `${counted(lacking.length, "prerequisite")} lacking`, some(lacking)),
    lapsed.length > 0 && duty("map", "bad", `${counted(lapsed.length, "qualification")} lapsed`, some(lapsed, 2)),
    proposals.length > 0 &&
      duty("proposals", "unknown", `${counted(proposals.length, "proposal")} to decide`, proposals[0].summary),
  ].filter(Boolean);
  return listed.length
    ? h("ul", { class: "duties" }, listed)
    : h("p", { class: "muted" }, "Nothing: every prerequisite holds, no effect is unknown, and no proposal waits.");
}

function figures({ gpus, gpus_held: held, jobs, broken }) {
  const kinds = Object.entries(broken)
    .filter(([, many]) => many)
    .map(([kind, many]) => `${figure(many)} of ${kind}`);
  return facts(
    [
      "GPUs held",
      [figure(sum(held)), unit(`of ${figure(gpus)}`)],
      gpus > 0 && `${percent(sum(held) / gpus)} of the pool`,
    ],
    ["Running", figure(jobs.running ?? 0), h("a", { href: href("jobs", { state: "running" }) }, "See the jobs")],
    ["Waiting", figure(jobs.waiting ?? 0), h("a", { href: href("queue") }, "See the queue")],
    ["Promises broken", figure(sum(broken)), kinds.join(", ") || "since the ledger opened"],
  );
}

const poolNow = ({ counts }) => [stateBar(counts), stateLegend(counts, (state) => href("map", { state }))];

const longestWaits = (queue) =>
  queue.total ? queueTable(queue, { estimates: false }) : h("p", { class: "muted" }, "Nothing waits.");

export function overviewPage() {
  const paged = slices(8, () => view.redraw());
  const view = live(loadAttention, (all) => [
    headline(all.overview),
    onlyObserving(all.overview),
    risks(all.overview, paged),
    figures(all.overview),
    section("Waiting for a person", duties(all)),
  ]);
  return [
    view.node,
    section("The pool now", live(() => get("/v1/map", { holders: false }), poolNow).node),
    section("Longest waits", live(() => get("/v1/queue", { limit: 5, estimates: false }), longestWaits).node),
  ];
}
