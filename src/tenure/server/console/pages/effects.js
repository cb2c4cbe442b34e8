// Quarantined GPUs, the evidence about each, and the resolution that takes two operators.

import { cell, h, table, verdict } from "../report/dom.js";
import { getAll, Problem, send } from "../core/api.js";
import { live } from "../core/live.js";
import { may, me } from "../core/session.js";
import { action, ask } from "../parts/dialog.js";
import { field } from "../parts/form.js";
import { heading, intro, particulars, row, small } from "../parts/layout.js";
import { empty, sentence } from "../parts/notes.js";
import { when } from "../parts/spelling.js";

const REPLIES = { done: "good", refused: "bad", lost: "unknown" };
const EDITS = {
  closed: "None of ours is open.",
  unclear: "One may be open, and may be someone else's, so Tenure will never cancel it.",
};

const loadDoubts = () => getAll("/v1/effects");

function fencing({ effect, gpu, calls, edit }) {
  const senders = [...new Set(calls.map((call) => call.sender))];
  const steps = [
    effect === null
      ? `Find out who moved ${gpu}, and see that they have finished.`
      : ["See that the sender is dead, or its key is revoked: ", senders.map((sender) => [h("code", {}, sender), " "])],
    "Restart the Director, or show that it holds no pending call.",
    edit === "unclear" && "Check on the Director whether an edit is open and whose it is, and close it there.",
  ];
  return h(
    "ul",
    {},
    steps.filter(Boolean).map((step) => h("li", {}, step)),
  );
}

function propose(doubt) {
  async function run({ fence }) {
    // With no fence the same request would approve somebody else's.
    if (!fence) throw new Problem(422, "Say what was done.");
    await send("POST", "/v1/resolutions", { gpu: doubt.gpu, fence });
    return "Your fence is recorded. A second operator must approve it.";
  }
  ask(
    { title: `Propose a resolution for ${doubt.gpu}`, submit: "Propose it", run },
    h("p", {}, "First make sure that no call can still land. Time alone is no fence."),
    fencing(doubt),
    field("What was done", { name: "fence", required: true, maxlength: 2000 }, "A second operator will check this."),
  );
}

function approve({ gpu, fence, proposed_by: proposer }) {
  async function run() {
    await send("POST", "/v1/resolutions", { gpu, approves: fence });
    return `${gpu} is resolved. It returns to use when both views agree.`;
  }
  ask(
    { title: `Approve the resolution for ${gpu}?`, submit: "Approve it", run },
    h("p", {}, `${proposer} gives this as proof that no call can still land:`),
    h("blockquote", {}, fence),
    h("p", {}, "Approve only if you have checked it yourself. A call that lands later could give the GPU two owners."),
  );
}

function resolution(doubt) {
  const { resolved, proposed_by: proposer, fence } = doubt;
  const step = (title, done, ...content) =>
    h("li", { class: done && "reached" }, h("span", { class: "label" }, title), content);
  const acts = may("resolve") && !resolved;
  const second =
    proposer === me().name
      ? small("You proposed it, so it takes somebody else.")
      : action("Approve…", () => approve(doubt), "primary");
  return h(
    "ol",
    { class: "stages", "aria-label": "Resolution" },
    step(
      "One operator fences",
      proposer || resolved,
      proposer || resolved ? verdict("good", proposer ?? "done") : verdict("none", "not yet", "○"),
      fence && small(fence),
      acts && action(proposer ? "Replace…" : "Propose…", () => propose(doubt), proposer ? "" : "primary"),
    ),
    step(
      "A second approves",
      resolved,
      resolved ? verdict("good", "approved") : verdict("none", "not yet", "○"),
      acts && proposer && second,
    ),
    step(
      "Both views agree",
      false,
      verdict("none", resolved ? "being read" : "not yet", "○"),
      small("The fabric and the host are read again."),
    ),
  );
}

function callsTable({ gpu, calls }) {
  const callRow = ({ at, call, probe, host, reply, detail }, index) =>
    row(
      index,
      cell("", when(at)),
      cell("", call, probe && " (probe)"),
      cell("", host),
      cell("nowrap", verdict(REPLIES[reply ?? "lost"], reply ?? "none recorded")),
      cell("", detail),
    );
  return table(`Calls about ${gpu}`, { Sent: "", Call: "", Host: "", Reply: "", Detail: "wide" }, calls.map(callRow));
}

function doubtCase(doubt) {
  const unknown = doubt.effect !== null;
  const seen = (view) => view ?? (unknown && "Not yet seen");
  return h(
    "article",
    { class: "case", "data-key": doubt.gpu },
    h("header", {}, h("h2", {}, doubt.gpu), verdict("unknown", `quarantined, on fabric ${doubt.fabric}`)),
    particulars({
      Cause: sentence(doubt.cause),
      Effect: unknown && [
        `Number ${doubt.effect}: ${doubt.kind} at ${doubt.host}`,
        doubt.sent && [", begun at ", when(doubt.sent)],
      ],
      "The fabric shows": seen(doubt.inventory_shows),
      "The host shows": seen(doubt.host_shows),
      Edit: (unknown || doubt.edit !== "closed") && EDITS[doubt.edit],
      Meanwhile: [
        "It is not granted, moved or billed.",
        unknown && " All moves on its fabric are stopped, and the call is not sent again.",
      ],
    }),
    doubt.calls.length > 0 && callsTable(doubt),
    resolution(doubt),
  );
}

export const effectsPage = () => [
  heading("Unknown effects"),
  intro(
    "When a call to a fabric gets no clear answer, Tenure does not guess. It settles by itself only if both the fabric and the host show it applied.",
  ),
  live(loadDoubts, (doubts) =>
    doubts.length ? doubts.map(doubtCase) : empty("No effect is unknown, and no GPU is quarantined."),
  ).node,
];
