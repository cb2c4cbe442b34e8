// A new job: first its quote, then its submission.

import { h } from "../report/dom.js";
import { go } from "../core/address.js";
import { get, Problem, send } from "../core/api.js";
import { once } from "../core/live.js";
import { may, scope } from "../core/session.js";
import { field, fields, pairs, select } from "../parts/form.js";
import { heading } from "../parts/layout.js";
import { classField, countField, needsFields, needsOf } from "../parts/needs.js";
import { empty } from "../parts/notes.js";
import { quotedForm } from "../parts/quote.js";
import { forTenant } from "../parts/tenants.js";

const jobOf = (values) => ({
  ...needsOf(values),
  workers: Number(values.workers),
  kind: values.kind,
  limit: values.limit,
  cpus: values.cpus,
  memory: values.memory,
  priority: Number(values.priority ?? 0),
});

async function submit(tenant, values) {
  if (!values.command) throw new Problem(422, "It needs a command to run.");
  const launch = {
    command: ["sh", "-c", values.command],
    env: pairs("Environment", values.env),
    directory: values.directory,
  };
  const job = await send("POST", `${scope(tenant)}/jobs`, { ...jobOf(values), ...launch, name: values.name });
  go(["jobs", tenant, job.name]);
}

const launchFields = () => [
  field("Name", { name: "name", maxlength: 63 }, "Blank to have one made."),
  field(
    "Command",
    h("textarea", { name: "command", rows: 3, spellcheck: "false" }),
    "Run by sh on each worker. A quote needs none.",
  ),
];

const moreFields = (offer) =>
  h(
    "details",
    {},
    h("summary", {}, "More needs"),
    needsFields(offer),
    fields(
      field("Kind", select({ name: "kind" }, ["batch", "service"])),
      field("CPUs", { name: "cpus" }, "Such as 4 or 500m."),
      field("Memory", { name: "memory" }, "Such as 64Gi."),
      field("Priority", { name: "priority", type: "number" }, "Among your own jobs."),
    ),
    may("submit") && [
      field("Environment", h("textarea", { name: "env", rows: 2, spellcheck: "false" }), "NAME=VALUE, one a line."),
      field("Directory", { name: "directory" }, "Where it starts. Blank for a folder of its own."),
    ],
  );

function jobForm(tenant, offer) {
  const classes = offer.classes.filter((each) => each.may_ask);
  if (!classes.length) return empty("The contract gives this tenant no class to ask for.");
  return quotedForm(
    {
      address: `${scope(tenant)}/quotes/job`,
      asked: (values) => ({ ...jobOf(values), runtime: values.runtime }),
      order: may("submit") && {
        words: "Submit the job",
        failed: "It was not submitted",
        run: (values) => submit(tenant, values),
      },
      forJob: true,
    },
    classField(offer, classes),
    fields(
      countField("GPUs", "gpus", "For each worker."),
      countField("Workers", "workers", "They start together."),
      field("Expected time", { name: "runtime" }, "Such as 90m. For the cost."),
      field("Time limit", { name: "limit" }, "Such as 4h. It stops then."),
    ),
    may("submit") && launchFields(),
    moreFields(offer),
  );
}

export const submitPage = (query) => [
  heading("New job"),
  forTenant(query, (tenant) =>
    once(
      () => get(`${scope(tenant)}/offer`),
      (offer) => jobForm(tenant, offer),
    ),
  ),
];
