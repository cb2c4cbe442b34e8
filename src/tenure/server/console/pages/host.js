// One host: who holds each of its GPUs, and closing it to new work.

import { cell, h, table } from "../report/dom.js";
import { href } from "../core/address.js";
import { path, send } from "../core/api.js";
import { live } from "../core/live.js";
import { may } from "../core/session.js";
import { action, ask } from "../parts/dialog.js";
import { field } from "../parts/form.js";
import { heading, row, small } from "../parts/layout.js";
import { empty, sentence } from "../parts/notes.js";
import { holderOf } from "./map/pooled.js";
import { loadMap } from "./map/reading.js";
import { gpuState } from "./map/states.js";

function cordon(name) {
  async function run({ reason }) {
    await send("PUT", path`/v1/hosts/${name}/cordon`, { reason });
    return `${name} takes no new work.`;
  }
  ask(
    { title: `Cordon ${name}?`, submit: "Cordon it", run },
    h("p", {}, "It will take no new work. What runs there goes on."),
    field("Reason", { name: "reason", required: true }),
  );
}

function uncordon(name) {
  async function run() {
    await send("DELETE", path`/v1/hosts/${name}/cordon`);
    return `${name} is no longer cordoned.`;
  }
  ask(
    { title: `Uncordon ${name}?`, submit: "Uncordon it", run },
    h("p", {}, "It will take new work again, unless something else has closed it."),
  );
}

const gpuRow = (gpu) =>
  row(
    gpu.name,
    cell("", gpu.name, gpu.fabric && small(`pooled, on ${gpu.fabric}`)),
    cell("", gpu.model),
    cell("", gpuState(gpu.state)),
    cell("", holderOf(gpu)),
  );

function draw({ name, domain, fabric, closed, gpus }) {
  const lift = closed && may("uncordon") && action("Uncordon…", () => uncordon(name));
  return [
    heading(name, lift, may("cordon") && action("Cordon…", () => cordon(name))),
    h("p", { class: "muted" }, [domain && `In ${domain}.`, fabric && `On fabric ${fabric}.`].filter(Boolean).join(" ")),
    closed && h("p", { class: "callout" }, h("b", {}, "It takes no new work. "), sentence(closed)),
    gpus.length
      ? table("GPUs", { GPU: "", Model: "", State: "", "Held by": "" }, gpus.map(gpuRow))
      : empty("No GPU is in this host now."),
  ];
}

export function hostPage(query, name) {
  const load = async () => (await loadMap({ host: name })).hosts.find((each) => each.name === name);
  return [h("p", { class: "crumb" }, h("a", { href: href("map") }, "Map")), live(load, draw).node];
}
