// What waits, why, and when it may start.

import { cell, h, table, verdict } from "../report/dom.js";
import { counted, SECOND } from "../report/words.js";
import { get, now } from "../core/api.js";
import { live } from "../core/live.js";
import { scope } from "../core/session.js";
import { jobLink } from "../parts/jobs.js";
import { heading, row, small } from "../parts/layout.js";
import { empty, note, refusal } from "../parts/notes.js";
import { cursor } from "../parts/paging.js";
import { fromNow, instant, lasting, size, when } from "../parts/spelling.js";
import { forTenant } from "../parts/tenants.js";

function deadline(time) {
  if (!time) return h("span", { class: "muted" }, "no promise");
  return instant(time) < now()
    ? [verdict("bad", "late"), small("due ", when(time))]
    : [when(time), small(fromNow(time))];
}

function estimate(time, queue) {
  if (time) return [when(time), instant(time) > now() && small(fromNow(time))];
  return h("span", { class: "muted" }, queue.estimating && !queue.estimated ? "being made" : "not known");
}

export function queueTable(queue, { estimates }) {
  const columns = {
    Job: "",
    "Why it waits": "wide",
    Waited: "num",
    "Promised by": "",
    ...(estimates && { Estimate: "" }),
  };
  const waitingRow = (job) =>
    row(
      `${job.tenant}/${job.name}`,
      cell("given", jobLink(job.tenant, job.name), small(`${job.class}, ${size(job)}`, job.model && `, ${job.model}`)),
      cell("", job.waits_for ? refusal(job.waits_for) : h("span", { class: "muted" }, "No reason is known.")),
      cell("num", lasting(job.submitted), job.again && small("has run")),
      cell("nowrap", deadline(job.deadline)),
      estimates && cell("nowrap", estimate(job.estimate, queue)),
    );
  return table("Queue", columns, queue.items.map(waitingRow));
}

function queueOf(tenant) {
  const pages = cursor(() => view.refresh());
  function draw(queue) {
    if (!queue.total) return empty("Nothing waits", "Every job that was submitted is running, or is over.");
    return [
      h(
        "p",
        { class: "lede" },
        `${counted(queue.total, "job")} ${queue.total === 1 ? "waits" : "wait"}, oldest first.`,
      ),
      queueTable(queue, { estimates: true }),
      pages.controls(queue),
      note(
        "An estimate supposes that every run lasts to its limit and that nothing else arrives. It is never a promise, and there is none behind a run with no limit.",
        queue.estimated && [" These were made at ", when(queue.estimated), "."],
      ),
    ];
  }
  const view = live(() => get(`${scope(tenant)}/queue`, { after: pages.after(), limit: 25 }), draw, {
    every: 2 * SECOND,
  });
  return view.node;
}

export const queuePage = (query) => [heading("Queue"), forTenant(query, queueOf, { whole: "all" })];
