// A form that is quoted before it is acted on, and the quote.

import { h, verdict } from "../report/dom.js";
import { send } from "../core/api.js";
import { attempt, form, valuesOf } from "./form.js";
import { facts, particulars, small, unit } from "./layout.js";
import { capital, empty, note, refusal, sentence } from "./notes.js";
import { money, seconds, when } from "./spelling.js";

export const windowOf = (from, until) => ["From ", when(from), until ? [" to ", when(until)] : ", with no end"];

function jobStart({ start, reason }) {
  const unpromised = start.within_s === null ? "Not promised" : `Within ${seconds(start.within_s)} of falling due`;
  const estimate = start.estimate && [when(start.estimate), ", if runs last to their limits and nothing else arrives"];
  return {
    Start: start.promised ? ["Promised by ", when(start.promised)] : unpromised,
    Estimate: estimate ?? "None: what is in its way has no limit",
    "It would wait": reason && refusal(reason),
  };
}

const reservedStart = ({ start, closes }) => ({
  Window: start.promised && windowOf(start.promised, closes),
  Start: start.within_s === null ? "Not promised" : `Within ${seconds(start.within_s)} of falling due`,
});

function interruption({ interruption: stop, closes }) {
  if (!stop) return ["Never preempted", closes && ["; its window closes at ", when(closes)]];
  const spared = stop.min_run_s ? `, and not in its first ${seconds(stop.min_run_s)}` : "";
  const by = stop.by.join(" or ") || "nobody under today's contract";
  return `By ${by}, with ${seconds(stop.notice_s)} of notice${spared}. Lost work is ${stop.lost_work}; a restart is ${stop.restart}.`;
}

function terms(quote, forJob) {
  const { topology, cost } = quote;
  const connectivity = [
    ...topology.within.map((level) => `within one ${level}`),
    ...topology.networks.map((each) => `on ${each}`),
  ];
  const amount = (sum, missing) => (sum === null ? missing : [money(sum, cost.currency), unit(cost.currency)]);
  return [
    h(
      "p",
      { class: "lede" },
      verdict("good", "Offered"),
      forJob && quote.reservation ? `, under reservation ${quote.reservation}` : `, as ${quote.class}`,
    ),
    facts(["Cost at best", amount(cost.best, "not known")], ["Cost at worst", amount(cost.worst, "unbounded")]),
    note(sentence(cost.basis)),
    particulars({
      ...(forJob ? jobStart(quote) : reservedStart(quote)),
      Hosts: capital(connectivity.join(", ")) || "Any",
      Interruption: interruption(quote),
    }),
    note("A quote holds nothing back for you: others may ask first."),
  ];
}

const declined = ({ reason, earliest }) => [
  h("p", { class: "lede" }, verdict("bad", "Not offered")),
  reason && h("p", {}, refusal(reason)),
  earliest &&
    h("p", {}, "The earliest window of that length that fits:", small(windowOf(earliest.from, earliest.until))),
];

/**
 * `asked` makes the request for a quote from the form's values. `order`, for one who may, has the words of the
 * button and what it runs. It is offered only while the quote is still for what the form says.
 */
export function quotedForm({ address, asked, order, forJob }, ...content) {
  const panel = h(
    "div",
    { "aria-live": "polite" },
    empty("No quote yet", "See what would be promised, and what it could cost, before you commit to it."),
  );
  const show = (...said) => panel.replaceChildren(h("div", {}, said));
  let quoted = null;

  function orderButton() {
    const trouble = h("div");
    const place = () =>
      node.reportValidity() && attempt(button, trouble, order.failed, () => order.run(valuesOf(node)));
    const button = h("button", { class: "primary", type: "button", click: place }, order.words);
    return [trouble, button];
  }

  function current() {
    try {
      return JSON.stringify(asked(valuesOf(node)));
    } catch {
      return null;
    }
  }

  function checkQuote() {
    if (!quoted || quoted === current()) return;
    quoted = null;
    show(empty("The request has changed", "Get a new quote for it."));
  }

  async function getQuote(values) {
    const request = asked(values);
    const quote = await send("POST", address, request);
    quoted = JSON.stringify(request);
    show(quote.offered ? [terms(quote, forJob), order && orderButton()] : declined(quote));
    checkQuote();
    panel.scrollIntoView({ block: "nearest" });
  }

  const node = form({ submit: "Get a quote", failed: "There is no quote", run: getQuote }, content);
  node.addEventListener("input", checkQuote);
  return h(
    "div",
    { class: "quoting" },
    node,
    h("section", { class: "quote", "aria-label": "Quote" }, h("h2", {}, "Quote"), panel),
  );
}
