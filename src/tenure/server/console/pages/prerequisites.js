// Prerequisites, and what each that does not hold has closed.

import { cell, h, table, verdict } from "../report/dom.js";
import { counted, figure } from "../report/words.js";
import { getAll, path, send } from "../core/api.js";
import { live } from "../core/live.js";
import { may } from "../core/session.js";
import { action, ask } from "../parts/dialog.js";
import { field, select } from "../parts/form.js";
import { jobLink, splitName } from "../parts/jobs.js";
import { heading, intro, particulars, row, section, small } from "../parts/layout.js";
import { capital, empty } from "../parts/notes.js";
import { slices } from "../parts/paging.js";
import { fromNow, lasting, some, when } from "../parts/spelling.js";

const TONES = { holds: "good", failed: "bad", unverifiable: "unknown" };
const KINDS = { probe: "a probe", attestation: "an attestation", built_in: "Tenure itself" };
const DISPOSITIONS = { finish: "may finish", notice: "is warned, then stopped", stop: "is stopped" };

function scopeOf({ closes, hosts, fabric, data }) {
  const scopes = {
    hosts: `${hosts.length === 1 ? "host" : "hosts"} ${some(hosts)}`,
    fabric: `the GPUs of fabric ${fabric}`,
    moves: `moves on fabric ${fabric}`,
    data: `work on ${data} data`,
  };
  return scopes[closes] ?? "the whole pool";
}

function attest({ name }) {
  async function run(values) {
    await send("POST", path`/v1/prerequisites/${name}/attestations`, values);
    return `Your attestation of ${name} is recorded.`;
  }
  ask(
    { title: `Attest ${name}`, submit: "Record it", run },
    field(
      "Standing",
      select({ name: "standing" }, [
        ["holds", "It holds"],
        ["failed", "It has failed"],
      ]),
    ),
    field("Evidence", { name: "evidence", required: true }, "What you checked. It is recorded under your name."),
  );
}

const attestButton = (each, kind) =>
  each.kind === "attestation" && may("attest") && action("Attest…", () => attest(each), kind);

function listed(items, all) {
  const rest = all > items.length && h("li", { class: "muted" }, `and ${figure(all - items.length)} more`);
  return h(
    "ul",
    { class: "plain" },
    items.map((each) => h("li", {}, each)),
    rest,
  );
}

function lease({ tenant, job, lapses, lapsed, disposition }) {
  return [
    jobLink(tenant, job),
    ` ${DISPOSITIONS[disposition]}: its lease ${lapsed ? "lapsed" : "lapses"} ${fromNow(lapses)}`,
  ];
}

function closure(each) {
  return h(
    "article",
    { class: "case", "data-key": each.name },
    h(
      "header",
      {},
      h("h2", {}, each.name),
      verdict(TONES[each.standing], each.standing),
      h("div", { class: "actions" }, attestButton(each, "primary")),
    ),
    particulars({
      Closes: [capital(scopeOf(each)), each.gpus > 0 && `: ${counted(each.gpus, "GPU")}`],
      Since: each.since && [when(each.since), `, for ${lasting(each.since)}`],
      "Shown by": [capital(KINDS[each.kind]), each.attested_by && `, last by ${each.attested_by}`],
      "Jobs held up": each.held_up
        ? listed(
            each.jobs.map((job) => jobLink(...splitName(job))),
            each.held_up,
          )
        : "None",
      "Runs at stake": each.running ? listed(each.leases.map(lease), each.running) : "None",
    }),
  );
}

function holdingTable(holding) {
  const holdingRow = (each) =>
    row(
      each.name,
      cell("given", each.name),
      cell("nowrap", verdict("good", "holds"), each.until && small(`runs out ${fromNow(each.until)}`)),
      cell("", scopeOf(each)),
      cell("", KINDS[each.kind], each.attested_by && ` by ${each.attested_by}`, " ", attestButton(each, "link")),
    );
  return table(
    "Prerequisites that hold",
    { Name: "", Standing: "", "Would close": "", "Shown by": "" },
    holding.map(holdingRow),
  );
}

export function prerequisitesPage() {
  const [lackingPages, holdingPages] = [10, 25].map((size) => slices(size, () => view.redraw()));
  const view = live(
    () => getAll("/v1/closures"),
    (all) => {
      const { true: holding, false: lacking } = Object.groupBy(all, (each) => each.standing === "holds");
      return [
        lacking
          ? lackingPages(lacking, (page) => page.map(closure))
          : empty(holding ? "Every prerequisite holds" : "The pool has no prerequisites", "Nothing is closed."),
        holding && section("Those that hold", holdingPages(holding, holdingTable)),
      ];
    },
  );
  return [
    heading("Prerequisites"),
    intro("Unless one is shown to hold, no new work is placed and nothing is moved in its scope."),
    view.node,
  ];
}
