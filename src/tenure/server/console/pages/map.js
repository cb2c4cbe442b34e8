// The map of racks, hosts and GPUs.

import { h } from "../report/dom.js";
import { href, remember } from "../core/address.js";
import { live } from "../core/live.js";
import { chooser } from "../parts/form.js";
import { heading, section } from "../parts/layout.js";
import { empty, note } from "../parts/notes.js";
import { slices } from "../parts/paging.js";
import { pooledTable } from "./map/pooled.js";
import { racks, split, tiles } from "./map/racks.js";
import { loadMap } from "./map/reading.js";
import { countStates, GPU_STATES, stateLegend } from "./map/states.js";

/** More hosts than this are shown in sum, or a page at a time. */
const MOST_HOSTS = 96;
/** Stands in an address for the hosts that are in no domain. */
const NOWHERE = "/";

function matcher({ within, state, find }) {
  const sought = find?.trim().toLowerCase();
  const named = (name) => name?.toLowerCase().includes(sought);
  const tests = [
    within && ((host) => `${host.domain}/` === within || `${host.domain}/`.startsWith(`${within}/`)),
    state && ((host) => host.gpus.some((gpu) => gpu.state.name === state)),
    sought &&
      ((host) =>
        named(host.name) ||
        host.gpus.some(({ model, holder }) => named(model) || (holder && named(`${holder.tenant}/${holder.job}`)))),
  ].filter(Boolean);
  return (host) => tests.every((test) => test(host));
}

export function mapPage({ within, state, find }) {
  const choices = { within, state, find };
  let needsHolders = false;
  let hasHolders = false;
  const [hostPages, tilePages, pooledPages] = [MOST_HOSTS, 120, 20].map((size) => slices(size, () => view.redraw()));

  // Holders are most of a large pool's map, and its racks in sum show none.
  async function load() {
    const holders = Boolean(needsHolders || choices.within || choices.state || choices.find);
    hasHolders = holders;
    const map = await loadMap({ holders });
    needsHolders = map.hosts.length <= MOST_HOSTS || map.pooled.length > 0 || !split(map.hosts, map.levels);
    return needsHolders && !holders ? load() : map;
  }

  function drawHosts(hosts, levels) {
    if (!hosts.length) return empty("No host matches.");
    const domains = hosts.length > MOST_HOSTS && split(hosts, levels);
    if (!domains) return hostPages(hosts, (page) => racks(page, levels));
    const inside = (domain) =>
      href("map", { state: choices.state || null, find: choices.find || null, within: domain || NOWHERE });
    return tilePages(domains, (page) => tiles(page, levels, inside));
  }

  function draw({ levels, counts, hosts, pooled }) {
    const shown = hosts.filter(matcher(choices));
    return [
      stateLegend(shown.length === hosts.length ? counts : countStates(shown.flatMap((host) => host.gpus))),
      drawHosts(shown, levels),
      pooled.length > 0 &&
        section(
          "Pooled GPUs",
          note("Allocation is who may use a GPU, and attachment is where it is plugged. They differ while it moves."),
          pooledPages(pooled, pooledTable),
        ),
    ];
  }

  function choose(chosen) {
    remember(Object.assign(choices, chosen));
    if (hasHolders) view.redraw();
    else view.refresh();
  }

  const view = live(load, draw);
  const states = [["", "any GPU"], ...Object.values(GPU_STATES).map(({ name, words }) => [name, words.toLowerCase()])];
  const search = h("input", {
    type: "search",
    value: find,
    placeholder: "host, model, tenant or job",
    input: () => choose({ find: search.value }),
  });
  return [
    within && h("p", { class: "crumb" }, h("a", { href: href("map") }, "The whole pool")),
    heading(within && within !== NOWHERE ? `Map of ${within}` : "Map"),
    h(
      "div",
      { class: "toolbar" },
      h("label", {}, "Find ", search),
      chooser("Hosts with", states, state, (chosen) => choose({ state: chosen })),
    ),
    view.node,
  ];
}
