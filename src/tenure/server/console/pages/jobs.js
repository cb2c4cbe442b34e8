// Jobs, newest first.

import { cell, h, table } from "../report/dom.js";
import { href, remember } from "../core/address.js";
import { get } from "../core/api.js";
import { live } from "../core/live.js";
import { may, scope } from "../core/session.js";
import { chooser } from "../parts/form.js";
import { jobLink, jobState, STATES } from "../parts/jobs.js";
import { heading, row, small } from "../parts/layout.js";
import { empty, refusal } from "../parts/notes.js";
import { cursor } from "../parts/paging.js";
import { lasting, size, when } from "../parts/spelling.js";
import { forTenant } from "../parts/tenants.js";

const COLUMNS = { Job: "", State: "", Class: "", Size: "", Submitted: "", Waited: "num", Took: "num" };
const PAGE = 25;

function jobRow(job) {
  const refused = job.state === "refused" && job.refusal;
  return row(
    `${job.tenant}/${job.name}`,
    cell("given", jobLink(job.tenant, job.name)),
    cell("", jobState(job.state), refused && small(refusal(refused)[0])),
    cell("", job.class),
    cell("nowrap", size(job)),
    cell("", when(job.submitted)),
    cell("num", job.state !== "refused" && lasting(job.submitted, job.started ?? job.ended ?? undefined)),
    cell("num", job.started && lasting(job.started, job.ended ?? undefined)),
  );
}

function jobList(tenant, choices) {
  const pages = cursor(() => view.refresh());
  const load = () => get(`${scope(tenant)}/jobs`, { state: choices.state || null, after: pages.after(), limit: PAGE });
  const view = live(load, (page) => {
    if (page.items.length) return [table("Jobs", COLUMNS, page.items.map(jobRow)), pages.controls(page)];
    if (choices.state || pages.after())
      return [
        empty(choices.state === "finished" ? "No job awaits acceptance." : "No job is in that state."),
        pages.controls(page),
      ];
    return empty(
      "No jobs yet",
      may("submit") && h("a", { href: href("submit", { tenant }) }, "Get a quote for the first."),
    );
  });
  function choose(state) {
    remember(Object.assign(choices, { state }));
    pages.rewind();
    view.refresh();
  }
  const states = Object.entries(STATES).map(([state, [, , words]]) => [state, words]);
  return [h("div", { class: "toolbar" }, chooser("State", [["", "any"], ...states], choices.state, choose)), view.node];
}

export function jobsPage(query) {
  const choices = { state: Object.hasOwn(STATES, query.state) ? query.state : may("accept") ? "finished" : "" };
  return [
    heading("Jobs", may("submit") && h("a", { class: "button primary", href: href("submit") }, "New job")),
    forTenant(query, (tenant) => jobList(tenant, choices), { whole: "all" }),
  ];
}
