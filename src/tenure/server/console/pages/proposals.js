// What AI models propose, for a person to approve or reject.

import { cell, h, table, verdict } from "../report/dom.js";
import { SECOND } from "../report/words.js";
import { get, path, Problem, send } from "../core/api.js";
import { live, refreshAll } from "../core/live.js";
import { may, scope } from "../core/session.js";
import { action, ask } from "../parts/dialog.js";
import { field, select } from "../parts/form.js";
import { jobLink } from "../parts/jobs.js";
import { heading, intro, particulars, row, section, small } from "../parts/layout.js";
import { capital, empty, sentence } from "../parts/notes.js";
import { cursor } from "../parts/paging.js";
import { fromNow, when } from "../parts/spelling.js";
import { modelsView } from "./proposals/models.js";

const TONES = { underway: "active", done: "good", rejected: "bad", stopped: "bad", expired: "none", void: "none" };

/** As a shell would need it, so that where each argument ends is plain. */
const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function evidence({ tenant, prediction, submit, reason }) {
  const environment = Object.entries(submit?.env ?? {}).map(([name, value]) => `${name}=${quoted(value)}`);
  return particulars({
    For: tenant,
    "Predicted effect": h(
      "ul",
      { class: "plain" },
      prediction.sentences.map((each) => h("li", {}, each)),
    ),
    Command: submit && h("pre", {}, submit.command.map(quoted).join(" ")),
    Environment: environment.length > 0 && h("pre", {}, environment.join("\n")),
    Directory: submit?.directory && h("code", {}, submit.directory),
    "Signal on notice": submit?.notice_signal && h("code", {}, submit.notice_signal),
    "Its reason": [h("blockquote", {}, reason), small("The model's own words. Nothing has checked them.")],
  });
}

function approve(proposal) {
  async function run(values) {
    const outcome = await send("POST", scope() + path`/proposals/${proposal.id}/approval`, {
      digest: proposal.digest,
      ...values,
    });
    if (outcome.state !== "stopped") return "The proposal is approved.";
    refreshAll();
    throw new Problem(409, `It was checked again and stopped: ${outcome.cause}`);
  }
  const lengths = [
    ["", "an hour of its predicted start"],
    ["10m", "10 minutes"],
    ["1h", "1 hour"],
    ["1d", "1 day"],
    ["7d", "7 days"],
  ];
  ask(
    { title: "Approve this proposal?", submit: "Approve it", run },
    h("p", {}, h("b", {}, capital(proposal.summary))),
    evidence(proposal),
    field(
      "It must start within",
      select({ name: "valid_for" }, lengths),
      "Your approval is of exactly this, and is checked again when it starts.",
    ),
  );
}

function reject(proposal) {
  async function run(values) {
    await send("POST", scope() + path`/proposals/${proposal.id}/rejection`, values);
    return "The proposal is rejected.";
  }
  ask(
    { title: "Reject this proposal?", submit: "Reject it", run },
    h("p", {}, capital(proposal.summary)),
    field("Reason", { name: "reason" }, "The model can read it."),
  );
}

function pendingCase(proposal) {
  const actions = may("approve") && [
    action("Approve…", () => approve(proposal), "primary"),
    action("Reject…", () => reject(proposal)),
  ];
  return h(
    "article",
    { class: "case", "data-key": proposal.id },
    h("h2", {}, capital(proposal.summary)),
    h(
      "p",
      { class: "muted" },
      `From ${proposal.model}, ${fromNow(proposal.proposed)}. It expires ${fromNow(proposal.expires)}.`,
    ),
    evidence(proposal),
    h("div", { class: "actions" }, actions),
  );
}

function decidedRow({
  id,
  proposed,
  model,
  summary,
  state,
  cause,
  kind,
  tenant,
  subject,
  approved_by: approver,
  ended_by: ender,
}) {
  const ran = kind === "submit" && ["underway", "done"].includes(state);
  return row(
    id,
    cell("", when(proposed)),
    cell("", capital(summary), small(model, ran && [": ", jobLink(tenant, subject)])),
    cell("", verdict(TONES[state], state, state === "underway" ? "►" : undefined), cause && small(sentence(cause))),
    cell("", approver ?? ender),
  );
}

function listOf(state, limit, draw) {
  const pages = cursor(() => view.refresh());
  const load = () => get(`${scope()}/proposals`, { state, after: pages.after(), limit });
  // Proposals are not among a tenant's events.
  const view = live(load, (page) => [draw(page.items), pages.controls(page)], { every: 3 * SECOND });
  return view.node;
}

const pending = (proposals) =>
  proposals.length ? proposals.map(pendingCase) : empty("No proposal waits for a person.");

const decided = (proposals) =>
  proposals.length
    ? table("Earlier proposals", { Proposed: "", What: "wide", Outcome: "", By: "" }, proposals.map(decidedRow))
    : h("p", { class: "muted" }, "None has been decided yet.");

export const proposalsPage = () => [
  heading("Proposals"),
  intro("An AI model can read and propose, within its rails. It cannot approve."),
  listOf("pending", 10, pending),
  section("Earlier proposals", listOf(Object.keys(TONES), 15, decided)),
  may("read_models") && section("Models and their rails", modelsView()),
];
