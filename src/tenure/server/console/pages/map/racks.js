// Hosts GPU by GPU, and for a pool too large for that, its racks or zones in sum.

import { h, verdict } from "../../report/dom.js";
import { counted } from "../../report/words.js";
import { href } from "../../core/address.js";
import { small } from "../../parts/layout.js";
import { some } from "../../parts/spelling.js";
import { countStates, describeCounts, gpuMark, stateBar } from "./states.js";

const holding = ({ tenant, job, reservation }) => `${tenant}/${job ?? reservation}`;

function hostRow(host) {
  const marks = host.gpus.map((gpu) =>
    gpuMark(gpu.state, `${gpu.name}: ${gpu.state.words}${gpu.holder ? `, ${holding(gpu.holder)}` : ""}`),
  );
  const tenants = [...new Set(host.gpus.map((gpu) => gpu.holder?.tenant).filter(Boolean))];
  return h(
    "li",
    { "data-key": host.name },
    h("a", { href: href(["hosts", host.name]) }, host.name),
    marks.length
      ? h("span", { class: "gpus", role: "img", "aria-label": describeCounts(countStates(host.gpus)) }, marks)
      : small("no GPU"),
    small(host.closed && [verdict("unknown", "closed", "!"), " "], some(tenants, 2)),
  );
}

/** `levels` name the parts of a domain, such as `zone` and `rack`. */
function domainName(domain, levels) {
  if (!domain) return levels.length ? "Outside the topology" : "Hosts";
  return `${levels[domain.split("/").length - 1] ?? ""} ${domain}`;
}

export function racks(hosts, levels) {
  const rack = ([domain, own]) =>
    h(
      "section",
      { class: "rack", "data-key": domain },
      h("h2", {}, domainName(domain, levels)),
      h("ul", {}, own.map(hostRow)),
    );
  const placedFirst = [...Map.groupBy(hosts, (host) => host.domain)].sort(([a], [b]) => !a - !b);
  return h("div", { class: "racks" }, placedFirst.map(rack));
}

/** The hosts by domain, at the widest level that tells any apart. Null if none does. */
export function split(hosts, levels) {
  for (let depth = 1; depth <= levels.length; depth++) {
    const domains = Map.groupBy(hosts, (host) => host.domain.split("/").slice(0, depth).join("/"));
    if (domains.size > 1) return [...domains];
  }
  return null;
}

/** `within` gives the address of a domain's own map. */
export function tiles(domains, levels, within) {
  function tile([domain, hosts]) {
    const counts = countStates(hosts.flatMap((host) => host.gpus));
    const notable = describeCounts(counts, (state) => state.notable);
    return h(
      "li",
      { "data-key": domain, title: describeCounts(counts) },
      h("a", { href: within(domain) }, domainName(domain, levels)),
      stateBar(counts),
      small(`${counted(hosts.length, "host")}, ${counts.free ?? 0} free`),
      notable && small(verdict("unknown", notable, "!")),
    );
  }
  return h("ul", { class: "tiles" }, domains.map(tile));
}
