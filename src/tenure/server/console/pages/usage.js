// GPUs held beside GPUs busy, idle reservations and what lending earned, and fairness.

import { cell, h, table } from "../report/dom.js";
import { figure, SECOND } from "../report/words.js";
import { get } from "../core/api.js";
import { live } from "../core/live.js";
import { me, scope } from "../core/session.js";
import { bar, facts, heading, legend, row, section, share, small, unit } from "../parts/layout.js";
import { note, prose, sentence } from "../parts/notes.js";
import { slices } from "../parts/paging.js";
import { hours, money, percent, seconds } from "../parts/spelling.js";

const SOURCES = { nvml: "NVML", agent: "the hosts' agents", dcgm: "DCGM" };

const muted = (words) => h("span", { class: "muted" }, words);

function figures({ total, reservations, earned, currency }) {
  const idle = reservations.reduce((sum, each) => sum + (each.idle ?? 0), 0);
  const from = `${figure(total.measured)} measured, by ${total.sources.map((each) => SOURCES[each]).join(" and ")}`;
  return facts(
    ["GPUs held", figure(total.held), `${figure(total.borrowed)} outside any reservation`],
    total.busy === null ? ["GPUs busy", muted("not measured")] : ["GPUs busy", figure(total.busy), `of ${from}`],
    ["Reserved and idle", figure(idle), "not in use by their owners"],
    ["Lending earned", [money(earned, currency), unit(currency)], "in this period"],
  );
}

function useTable(uses, names, most) {
  const useRow = ({ held, borrowed, measured, busy, ...use }) =>
    row(
      `${use.tenant} ${use.model}`,
      names.map((name) => cell("", use[name.toLowerCase()])),
      cell(
        "pictured",
        bar(
          [
            ["useful", busy],
            ["idle", measured - busy],
            ["unreported", held - measured],
          ],
          most,
        ),
      ),
      cell("num", figure(held)),
      cell("num", figure(borrowed)),
      cell(
        "num",
        busy === null
          ? muted("not measured")
          : [figure(busy), measured > 0 && small(`${percent(busy / measured)} of ${figure(measured)}`)],
      ),
    );
  const columns = {
    ...Object.fromEntries(names.map((name) => [name, ""])),
    Proportion: "pictured",
    Held: "num",
    Borrowed: "num",
    Busy: "num",
  };
  return table(`Use by ${names.join(" and ").toLowerCase()}`, columns, uses.map(useRow));
}

function reservationsTable(bookings, currency) {
  const bookingRow = ({ tenant, name, from, size, in_use: inUse, idle, lent, lent_gpu_hours: lentHours, earned }) =>
    row(
      `${tenant}/${name} ${from}`,
      cell("given", !me().tenant && muted(`${tenant}/`), name),
      cell(
        "pictured",
        inUse === null
          ? muted("closed")
          : bar(
              [
                ["held", inUse],
                ["borrowed", lent],
                ["reserved", idle - lent],
              ],
              size,
            ),
      ),
      cell("num", inUse !== null && figure(inUse)),
      cell("num", idle !== null && [figure(idle), lent !== null && small(`${figure(lent)} lent`)]),
      cell(
        "num",
        earned === null ? muted("no credit") : [money(earned, currency), small(`${hours(lentHours)} GPU-hours`)],
      ),
    );
  const columns = {
    Reservation: "",
    Proportion: "pictured",
    "In use": "num",
    Idle: "num",
    [`Earned, ${currency}`]: "num",
  };
  return [
    table("Reservations", columns, bookings.map(bookingRow)),
    legend([["held", "In use"], ...(me().tenant ? [] : [["borrowed", "Idle, and lent"]]), ["reserved", "Idle"]]),
  ];
}

function fairnessTable(shares) {
  const shareRow = ({ tenant, weight, entitled, share: had, borrowed, waiting }) =>
    row(
      tenant,
      cell("", tenant, small(`weight ${weight}`)),
      cell(
        "pictured",
        h(
          "span",
          { class: "gauge" },
          bar([["borrowed", had]], 1),
          entitled !== null && h("span", { class: "now", style: { left: share(entitled, 1) } }),
        ),
      ),
      cell("num", had === null ? muted("none yet") : percent(had)),
      cell("num", entitled === null ? muted("not asking") : percent(entitled)),
      cell("num", figure(borrowed)),
      cell("num", figure(waiting)),
    );
  const columns = {
    Tenant: "",
    Proportion: "pictured",
    "Has had": "num",
    "Fair share": "num",
    "GPUs now": "num",
    "Jobs waiting": "num",
  };
  return [
    table("Fairness", columns, shares.map(shareRow)),
    legend([
      ["borrowed", "Has had"],
      ["present", "Fair share"],
    ]),
  ];
}

export function usagePage() {
  const [tenantPages, modelPages, bothPages, bookingPages, sharePages] = Array.from({ length: 5 }, () =>
    slices(15, () => view.redraw()),
  );

  function heldAndBusy({ tenants, models, rows, unmeasured }) {
    const uses = (paged, all, ...names) =>
      paged(all, (page) => useTable(page, names, Math.max(...all.map((use) => use.held))));
    if (!rows.length) return h("p", { class: "muted" }, "No GPU is held now.");
    return [
      unmeasured && h("p", { class: "callout" }, prose(sentence(unmeasured))),
      !me().tenant && uses(tenantPages, tenants, "Tenant"),
      uses(modelPages, models, "Model"),
      legend([
        ["useful", "Busy"],
        ["idle", "Held, and not busy"],
        ["unreported", "Held, and not measured"],
      ]),
      !me().tenant &&
        h("details", {}, h("summary", {}, "By tenant and model"), uses(bothPages, rows, "Tenant", "Model")),
    ];
  }

  const draw = (usage) => [
    figures(usage),
    section("Held beside busy", heldAndBusy(usage)),
    section(
      "Idle reservations, and lending",
      usage.reservations.length
        ? bookingPages(usage.reservations, (page) => reservationsTable(page, usage.currency))
        : h("p", { class: "muted" }, "No reservation is open."),
    ),
    usage.fairness?.length > 0 &&
      section(
        "Fairness",
        note(
          `Shares of recent GPU time outside reservations. The past counts half as much every ${seconds(usage.half_life_s)}.`,
        ),
        sharePages(usage.fairness, fairnessTable),
      ),
  ];

  const view = live(() => get(`${scope()}/usage`), draw, { least: 2 * SECOND });
  return [heading("Usage"), h("div", { class: "usage" }, view.node)];
}
