// Pooled GPUs: who may use each, beside where it is plugged. They are separate records, and can differ.

import { cell, h, table, verdict } from "../../report/dom.js";
import { href } from "../../core/address.js";
import { jobLink } from "../../parts/jobs.js";
import { row, small } from "../../parts/layout.js";
import { fromNow } from "../../parts/spelling.js";
import { gpuState } from "./states.js";

const hostLink = (host) => h("a", { href: href(["hosts", host]) }, host);
const muted = (words) => h("span", { class: "muted" }, words);

export function holderOf({ holder }) {
  if (!holder) return muted("nobody");
  if (!holder.job) return `${holder.tenant}/${holder.reservation}`;
  const remark = holder.stop_at
    ? `must stop ${fromNow(holder.stop_at)}`
    : !holder.running && "granted, not yet running";
  return [
    jobLink(holder.tenant, holder.job),
    small(holder.reservation ? `under ${holder.reservation}` : holder.class, remark && `; ${remark}`),
  ];
}

function attachment({ attached, known, effect }) {
  const where = attached ? hostLink(attached) : muted("no host");
  if (known) return [where, effect && small(effect)];
  return [
    h("a", { href: href("effects") }, verdict("unknown", "not known")),
    small(`last seen in ${attached ?? "no host"}`),
  ];
}

export function pooledTable(gpus) {
  const gpuRow = (gpu) =>
    row(
      gpu.name,
      cell("nowrap", gpu.name, small(`${gpu.model}, on ${gpu.fabric}`)),
      cell("", gpuState(gpu.state)),
      cell("", holderOf(gpu)),
      cell("", gpu.allocated ? hostLink(gpu.allocated) : muted("no host")),
      cell("", attachment(gpu)),
    );
  return table(
    "Pooled GPUs",
    { GPU: "", State: "", "Allocated to": "", "Allocated on": "", "Attached to": "" },
    gpus.map(gpuRow),
  );
}
