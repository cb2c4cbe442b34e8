// Each model's rails, how much of them it has used, and what it has been refused.

import { cell, h, table, verdict } from "../../report/dom.js";
import { counted, figure } from "../../report/words.js";
import { getAll, path, send } from "../../core/api.js";
import { live } from "../../core/live.js";
import { may } from "../../core/session.js";
import { action, ask } from "../../parts/dialog.js";
import { facts, particulars, row, unit } from "../../parts/layout.js";
import { slices } from "../../parts/paging.js";
import { fromNow, money, when } from "../../parts/spelling.js";

function revoke({ name, token }) {
  async function run() {
    await send("DELETE", path`/v1/tokens/${token}`);
    return `${name} is revoked.`;
  }
  ask(
    { title: `Revoke ${name}?`, submit: "Revoke it", run },
    h("p", {}, "It can make no more calls. Its running work follows its class's disposition."),
  );
}

function refusals({ name, used, refused }) {
  const refusalRow = ({ at, rail, action: tried, detail, count }, index) =>
    row(index, cell("", when(at)), cell("", tried), cell("", rail), cell("", detail), cell("num", figure(count)));
  const columns = { When: "", Tried: "", Rail: "", Why: "wide", Times: "num" };
  return h(
    "details",
    {},
    h("summary", {}, `${counted(used.refusals, "call")} refused`),
    table(`Refusals of ${name}`, columns, refused.map(refusalRow)),
  );
}

function modelCase(model) {
  const { rails, used, currency } = model;
  const active = model.state === "active";
  const all = (names) => names.join(", ") || "None";
  return h(
    "article",
    { class: "model", "data-key": model.name },
    h(
      "header",
      {},
      h("h3", {}, model.name),
      verdict(active ? "good" : "none", model.state),
      h("div", { class: "actions" }, active && may("revoke_token") && action("Revoke…", () => revoke(model))),
    ),
    facts(
      ["GPUs", [figure(used.gpus), unit(`of ${figure(rails.gpus)}`)]],
      [
        "Spent",
        [money(used.spent, currency), unit(`of ${money(rails.spend, currency)} ${currency}`)],
        `${money(used.committed, currency)} more is committed`,
      ],
      ["Preemptions", [figure(used.preemptions), unit(`of ${figure(rails.preemptions)}`)]],
    ),
    particulars({
      May: all(rails.actions),
      Tenants: all(rails.tenants),
      Classes: all(rails.classes),
      "Data classes": all(rails.data),
      "Needs a person": all(rails.approval),
      "Set by": [model.set_by, active && `; it expires ${fromNow(model.expires)}`],
    }),
    model.refused.length > 0 && refusals(model),
  );
}

export function modelsView() {
  const paged = slices(5, () => view.redraw());
  const draw = (models) =>
    models.length ? paged(models, (page) => page.map(modelCase)) : h("p", { class: "muted" }, "No model has a token.");
  const view = live(() => getAll("/v1/models"), draw);
  return view.node;
}
