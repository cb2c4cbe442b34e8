// What can be done to a job.

import { h } from "../../report/dom.js";
import { send } from "../../core/api.js";
import { may } from "../../core/session.js";
import { action, ask } from "../../parts/dialog.js";
import { jobAddress } from "../../parts/jobs.js";

function cancel({ tenant, name }) {
  async function run() {
    await send("POST", `${jobAddress(tenant, name)}/cancel`);
    return `${name} is being cancelled.`;
  }
  ask(
    { title: `Cancel ${name}?`, submit: "Cancel the job", run },
    h("p", {}, "It leaves the queue, or is stopped. Work that it has not saved is lost."),
  );
}

function decide({ tenant, name }, verb, result) {
  async function run() {
    await send("POST", `${jobAddress(tenant, name)}/acceptance`, { result });
    return `The result of ${name} is ${result}.`;
  }
  ask(
    { title: `${verb} the result of ${name}?`, submit: `${verb} it`, run },
    h("p", {}, "This is final, is recorded under your name, and may bear on the invoice."),
  );
}

export function jobActions(job) {
  if (["waiting", "running"].includes(job.state)) return may("cancel") && action("Cancel…", () => cancel(job));
  if (job.state !== "finished" || !may("accept")) return null;
  return [
    action("Accept…", () => decide(job, "Accept", "accepted"), "primary"),
    action("Reject…", () => decide(job, "Reject", "rejected")),
  ];
}
