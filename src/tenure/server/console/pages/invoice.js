// A tenant's invoice: so far in the open period, or for a closed one.

import { cell, h, table } from "../report/dom.js";
import { counted, SECOND } from "../report/words.js";
import { get, withQuery } from "../core/api.js";
import { live } from "../core/live.js";
import { scope } from "../core/session.js";
import { chooser } from "../parts/form.js";
import { jobLink } from "../parts/jobs.js";
import { bar, facts, heading, row, section, small, unit } from "../parts/layout.js";
import { amountOf, hoursOf, itemName, itemsTable, KINDS } from "../parts/lines.js";
import { empty, note, sentence } from "../parts/notes.js";
import { slices } from "../parts/paging.js";
import { hours, money, percent, when } from "../parts/spelling.js";
import { forTenant } from "../parts/tenants.js";

const CATEGORIES = ["reservation", "covered", "usage", "credit", "adjustment"];
const FORMATS = { html: "HTML", csv: "CSV", focus: "FOCUS", text: "text" };
const MEANINGS = {
  useful: "Work that reached a checkpoint, or the job's end.",
  startup: "On a first run, before the application works.",
  checkpoint: "Saving work.",
  restart: "On a later run, before work resumes.",
  lost: "Work since the last checkpoint, thrown away by an interruption.",
  unreported: "Nothing shows what it went on: the job reports no progress, or is still running.",
};

const isHeld = (line) => ["usage", "covered"].includes(line.category);
const why = (line) => ["credit", "adjustment"].includes(line.category) && sentence(line.reason);
const isRedone = (line) => ["lost", "restart"].includes(line.kind);

function items({ lines, currency, total }) {
  const like = (line, index) =>
    line.category === "adjustment" ? index : [itemName(line), line.class, line.rate, why(line)].join();
  const place = ([line]) => CATEGORIES.indexOf(line.category) * 10 + Object.keys(KINDS).indexOf(line.kind);
  const groups = [...Map.groupBy(lines, like).values()].sort((a, b) => place(a) - place(b));
  return itemsTable(groups, currency, why, total);
}

function whereTimeWent({ lines }) {
  const held = lines.filter(isHeld);
  const [byKind, whole] = [Map.groupBy(held, (line) => line.kind), hoursOf(held)];
  const kindRow = (kind) => {
    const spent = hoursOf(byKind.get(kind));
    return row(
      kind,
      cell("", KINDS[kind], small(MEANINGS[kind])),
      cell("pictured", bar([[kind, spent]], whole)),
      cell("num", percent(spent / whole)),
      cell("num", hours(spent)),
    );
  };
  const rows = Object.keys(KINDS)
    .filter((kind) => byKind.has(kind))
    .map(kindRow);
  return (
    whole > 0 &&
    section(
      "Where the GPU time went",
      table("GPU time by kind", { Kind: "wide", Proportion: "pictured", Share: "num", "GPU-hours": "num" }, rows),
    )
  );
}

function interruptions({ tenant, lines, currency }, paged) {
  const jobs = [
    ...Map.groupBy(
      lines.filter((line) => line.job && isRedone(line)),
      (line) => line.job,
    ),
  ];
  if (!jobs.length)
    return h("p", { class: "muted" }, "No work is known to have been lost, and no job has had to restart.");
  const jobRow = ([job, own]) => {
    const [held, credits] = [own.filter(isHeld), own.filter((line) => line.category === "credit")];
    const reasons = credits.length ? [...new Set(credits.map(why))] : ["Not credited."];
    return row(
      job,
      cell(
        "",
        jobLink(tenant, job),
        reasons.map((reason) => small(reason)),
      ),
      ["lost", "restart"].map((kind) => cell("num", hours(hoursOf(held.filter((line) => line.kind === kind))))),
      [held, credits].map((some) => cell("num", money(amountOf(some), currency))),
    );
  };
  const columns = { Job: "wide", "Lost GPU-hours": "num", "Restart GPU-hours": "num", Charged: "num", Credited: "num" };
  return [
    note(
      `${counted(jobs.length, "job")} lost work or restarted. Such time is charged, then credited where the contract says so or the operator was at fault.`,
    ),
    paged(jobs, (some) => table("Lost and resumed work", columns, some.map(jobRow))),
  ];
}

function figures({
  period,
  currency,
  total,
  charges,
  credits,
  unreported_gpu_seconds: unreported,
  could_be_owed: owed,
}) {
  const sum = (amount) => [money(amount, currency), amount !== null && unit(currency)];
  return facts(
    [period.closed ? "Total" : "So far", sum(total), [when(period.start), " to ", when(period.end)]],
    ["Charges", sum(charges)],
    ["Credits", sum(total === null ? null : credits)],
    unreported > 0 && [
      "Could be owed back",
      sum(owed),
      `At most, for ${hours(unreported / 3600)} unreported GPU-hours`,
    ],
  );
}

function tenantInvoice(tenant) {
  let chosen = "current";
  let open = 1;
  const address = () => `${scope(tenant)}/invoices/${chosen}`;
  const paged = slices(10, () => view.redraw());

  function choose(period) {
    chosen = period;
    view.refresh();
  }

  function draw(invoice) {
    if (!invoice.period.closed) open = invoice.period.number;
    const closed = Array.from({ length: open - 1 }, (_, index) => [open - 1 - index, `${open - 1 - index}, closed`]);
    const files = Object.entries(FORMATS).map(([format, name]) =>
      h("a", { href: withQuery(address(), { format }), download: "invoice" }, name),
    );
    return [
      h(
        "div",
        { class: "toolbar" },
        chooser("Period", [["current", `${open}, open`], ...closed], chosen, choose),
        h("span", { class: "files" }, "Download as", files),
      ),
      figures(invoice),
      invoice.lines.length
        ? [items(invoice), whereTimeWent(invoice), section("Lost and resumed work", interruptions(invoice, paged))]
        : empty("Nothing is billed in this period", "Lines appear once a job runs or a reservation opens."),
    ];
  }

  const view = live(() => get(withQuery(address(), { lines: "summed" })), draw, { least: 10 * SECOND });
  return view.node;
}

export const invoicePage = (query) => [heading("Invoice"), forTenant(query, tenantInvoice)];
