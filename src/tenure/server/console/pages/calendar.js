// Reservations and maintenance, on a calendar.

import { h } from "../report/dom.js";
import { counted, DAY, figure, HOUR, utc } from "../report/words.js";
import { href, remember } from "../core/address.js";
import { get, now } from "../core/api.js";
import { live } from "../core/live.js";
import { may, me, scope } from "../core/session.js";
import { action } from "../parts/dialog.js";
import { chooser } from "../parts/form.js";
import { heading, legend, row, share, small } from "../parts/layout.js";
import { empty, note } from "../parts/notes.js";
import { slices } from "../parts/paging.js";
import { windowOf } from "../parts/quote.js";
import { instant, some } from "../parts/spelling.js";

/** How long each span is, and how far apart its ticks are. */
const SPANS = { day: [DAY, 3 * HOUR], week: [7 * DAY, DAY], "4 weeks": [28 * DAY, 4 * DAY] };
const DAYS = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric", timeZone: "UTC" });

const midnight = (time) => time - (time % DAY);

function calendarTable(entries, { from, length, step }) {
  const at = (time) => share(time - from, length);
  const ticks = Array.from({ length: length / step }, (_, index) => from + index * step);
  const axis = ticks.map((time) => h("span", {}, time % DAY ? utc(time).slice(11, 16) : DAYS.format(time)));
  const present = () =>
    now() >= from && now() < from + length && h("span", { class: "now", style: { left: at(now()) } });
  const entryRow = ({ key, title, remarks, kind, opens, closes }) => {
    const style = { left: at(instant(opens)), right: closes ? share(from + length - instant(closes), length) : "0" };
    const track = h(
      "span",
      { class: "track", "aria-hidden": "true" },
      h("span", { class: `stay ${kind}`, style }),
      present(),
    );
    return row(
      key,
      h(
        "th",
        { scope: "row" },
        title,
        remarks.map((each) => each && small(each)),
      ),
      h("td", {}, track, small(windowOf(opens, closes))),
    );
  };
  const head = h(
    "tr",
    {},
    h("th", { scope: "col" }, "What"),
    h("th", { scope: "col" }, h("span", { class: "axis" }, axis)),
  );
  const made = h(
    "table",
    { class: "calendar", style: { "--ticks": ticks.length } },
    h("thead", {}, head),
    h("tbody", {}, entries.map(entryRow)),
  );
  return h("div", { class: "scroll", role: "region", tabindex: "0", "aria-label": "Calendar" }, made);
}

function bookingEntry(booking) {
  const open = booking.in_use !== null;
  const lent = booking.lent ? `, ${figure(booking.lent)} of them lent` : "";
  return {
    key: `${booking.tenant}/${booking.name} ${booking.from}`,
    title: [!me().tenant && h("span", { class: "muted" }, `${booking.tenant}/`), booking.name],
    remarks: [
      `${booking.class}: ${booking.blocks} × ${counted(booking.gpus, booking.slice ? `${booking.slice} slice` : "GPU")} ${booking.model ?? ""}`,
      open && `${figure(booking.in_use)} in use, ${figure(booking.idle)} idle${lent}`,
    ],
    kind: open ? "held" : "reserved",
    opens: booking.from,
    closes: booking.until,
  };
}

const maintenanceEntry = ({ hosts, from, until }, index) => ({
  key: `maintenance ${index}`,
  title: "Maintenance",
  remarks: [some(hosts)],
  kind: "closed",
  opens: from,
  closes: until,
});

export function calendarPage(query) {
  let span = Object.hasOwn(SPANS, query.span) ? query.span : "week";
  let from = midnight(Date.parse(query.from) || now());
  const paged = slices(40, () => view.redraw());

  async function load() {
    const [length, step] = SPANS[span];
    const shown = { from, length, step };
    const bounds = { from: new Date(from).toISOString(), until: new Date(from + length).toISOString() };
    return { shown, ...(await get(`${scope()}/calendar`, bounds)) };
  }

  function draw({ shown, reservations, maintenance, left_out: leftOut }) {
    const entries = [...(maintenance ?? []).map(maintenanceEntry), ...reservations.map(bookingEntry)];
    if (!entries.length)
      return empty(`Nothing is reserved from ${DAYS.format(shown.from)} to ${DAYS.format(shown.from + shown.length)}.`);
    return [
      paged(entries, (page) => calendarTable(page, shown)),
      legend([
        ["held", "Open now"],
        ["reserved", "To come, or over"],
        ...(maintenance ? [["closed", "Maintenance"]] : []),
        ["present", "Now"],
      ]),
      leftOut > 0 && note(`${figure(leftOut)} more lie in this span. Choose a shorter one.`),
    ];
  }

  function show(start, chosen = span) {
    [from, span] = [start, chosen];
    remember({ from: utc(from).slice(0, 10), span });
    view.refresh();
  }

  const view = live(load, draw);
  const moves = [
    action("Earlier", () => show(from - SPANS[span][0])),
    action("Today", () => show(midnight(now()))),
    action("Later", () => show(from + SPANS[span][0])),
  ];
  return [
    heading(
      "Reservations",
      may("quote") && h("a", { class: "button primary", href: href("reserve") }, "New reservation"),
    ),
    h(
      "div",
      { class: "toolbar" },
      h("div", { role: "group", "aria-label": "Dates" }, moves),
      chooser("Span", Object.keys(SPANS), span, (chosen) => show(from, chosen)),
    ),
    view.node,
  ];
}
