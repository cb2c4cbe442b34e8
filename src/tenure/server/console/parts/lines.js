// Invoice lines, on a job's page and on the invoice.

import { cell, h, table } from "../report/dom.js";
import { row, small } from "./layout.js";
import { hours, money, total } from "./spelling.js";

/** The six kinds of GPU time. */
export const KINDS = {
  useful: "Useful work",
  startup: "Start-up",
  checkpoint: "Checkpoints",
  restart: "Restarts",
  lost: "Lost work",
  unreported: "Unreported time",
};

const NAMES = { reservation: "Reservation", ...KINDS, late: "Late start", lent: "Lending", adjustment: "Adjustment" };

export const hoursOf = (lines) => lines.reduce((sum, line) => sum + line.gpu_seconds, 0) / 3600;
export const amountOf = (lines) => total(lines.map((line) => line.amount));

export function itemName({ category, kind, corrects }) {
  const name = NAMES[kind] ?? kind;
  const item =
    { credit: `Credit for ${name.toLowerCase()}`, covered: `${name}, under a reservation` }[category] ?? name;
  return corrects ? `Correction to period ${corrects}: ${item}` : item;
}

/** `groups` are lists of like lines, each shown as one. `explain` gives the small print, and `sum` is the foot. */
export function itemsTable(groups, currency, explain, sum) {
  const columns = {
    Item: "wide",
    Class: "minor",
    "GPU-hours": "num minor",
    Rate: "num minor",
    [`Amount, ${currency}`]: "num",
  };
  const itemRow = (lines, index) => {
    const [first] = lines;
    const timed = first.category !== "adjustment";
    return row(
      index,
      cell("", itemName(first), small(explain(first))),
      cell("minor", first.class),
      cell("num minor", timed && hours(hoursOf(lines))),
      cell("num minor", timed && money(first.rate, currency, { exact: true })),
      cell("num", money(amountOf(lines), currency)),
    );
  };
  const made = table("Invoice lines", columns, groups.map(itemRow));
  made.firstChild.append(
    h(
      "tfoot",
      {},
      h(
        "tr",
        {},
        h("th", { scope: "row" }, "Total"),
        h("td", { class: "minor", colspan: 3 }),
        cell("num", money(sum, currency)),
      ),
    ),
  );
  return made;
}

/** Some of a job's lines, above the total of `all`. */
export function linesTable(lines, currency, all) {
  const grounds = ({ reason, clause }) => [`${reason} `, h("code", {}, clause)];
  return itemsTable(
    lines.map((line) => [line]),
    currency,
    grounds,
    amountOf(all),
  );
}
