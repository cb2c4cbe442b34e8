// The long lists: jobs, invoice lines, and the tables that the page already holds.

import { invoices, jobs } from "./data.js";
import { byId, cell, h, link, table, verdict } from "./dom.js";
import { LINE_COLUMNS, lineCells, openJob, stateOf } from "./job.js";
import { moment } from "./scene.js";
import { about, counted, figure } from "./words.js";

const PAGE = 20;

/** Shows a list in a table, a page at a time. Returns the function that sets the list. */
function pager(target, row) {
  let items = [];
  let first = 0;
  const where = h("span", { role: "status" });
  const back = h("button", { click: () => show(first - PAGE) }, "Previous");
  const next = h("button", { click: () => show(first + PAGE) }, "Next");
  const controls = h("div", { class: "pager" }, where, back, next);
  target.parentNode.after(controls);

  function show(from) {
    first = from;
    const last = Math.min(items.length, first + PAGE);
    target.tBodies[0].replaceChildren(...items.slice(first, last).map(row));
    where.textContent = items.length ? `${figure(first + 1)} to ${figure(last)} of ${figure(items.length)}` : "None";
    back.disabled = first === 0;
    next.disabled = last === items.length;
    back.hidden = next.hidden = items.length <= PAGE;
    controls.hidden = items.length > 0 && items.length <= PAGE;
  }

  return (list) => {
    items = list;
    show(0);
  };
}

const jobLink = (job, events) => link(job.name, () => openJob(job, events));

function jobRow(job) {
  return h(
    "tr",
    {},
    cell("given", jobLink(job)),
    cell("", job.tenant),
    cell("", job.serviceClass),
    cell("nowrap", job.size),
    cell("nowrap", moment(job.submitted)),
    cell("num", job.waited === null ? "never ran" : about(job.waited)),
    cell("num", job.runs.length),
    cell("nowrap", stateOf(job), job.broken.length ? h("small", {}, verdict("bad", "promise broken")) : null),
  );
}

export function startJobs() {
  const tests = new Map([
    ["with a broken promise", (job) => job.broken.length],
    ["preempted", (job) => job.runs.some((run) => run.ended === "preempted")],
    ...[...new Set(jobs.map((job) => job.state))].sort().map((state) => [state, (job) => job.state === state]),
  ]);
  for (const [name, test] of tests) {
    const many = jobs.filter(test).length;
    if (many) byId("show").add(new Option(`${name} (${figure(many)})`, name));
  }
  const fill = pager(byId("job-list"), jobRow);
  const filter = () => {
    const sought = byId("find").value.trim().toLowerCase();
    const named = (job) => [job.name, job.tenant, job.serviceClass].some((each) => each.toLowerCase().includes(sought));
    fill(jobs.filter(named).filter(tests.get(byId("show").value) ?? Boolean));
  };
  byId("find").addEventListener("input", filter);
  byId("show").addEventListener("change", filter);
  filter();
}

function startInvoice(holder) {
  const lines = invoices[holder.dataset.invoice];
  if (!lines.length) return;
  const list = table("Invoice lines", { Job: "", ...LINE_COLUMNS }, []);
  const summary = h("summary", {}, `${counted(lines.length, "line")}, each with its clause and events`);
  holder.append(h("details", { open: lines.length <= 8 && "open" }, summary, list));
  pager(list.firstChild, (line) => h("tr", {}, cell("given", line.job?.name ?? null), lineCells(line)))(lines);
}

export function startTables() {
  const named = new Map(jobs.map((job) => [job.name, job]));
  for (const holder of document.querySelectorAll("[data-job]")) {
    const job = named.get(holder.dataset.job);
    if (job) holder.replaceChildren(jobLink(job, holder.dataset.events.split(" ").map(Number)));
  }
  for (const anchor of document.querySelectorAll('a[href^="#invoice-"]')) {
    anchor.addEventListener("click", () => (byId(anchor.hash.slice(1)).open = true));
  }
  for (const long of document.querySelectorAll("table[data-paged]")) pager(long, (row) => row)([...long.tBodies[0].rows]);
  for (const holder of document.querySelectorAll("[data-invoice]")) {
    if (holder.open) startInvoice(holder);
    else holder.addEventListener("toggle", () => startInvoice(holder), { once: true });
  }
}
