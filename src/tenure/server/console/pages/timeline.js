// Who held what, and when: the report's own timeline, kept up to date.

import { h } from "../report/dom.js";
import { readPayload } from "../report/payload.js";
import { showScene, startTimeline } from "../report/timeline.js";
import { counted, SECOND } from "../report/words.js";
import { go, remember } from "../core/address.js";
import { get } from "../core/api.js";
import { live } from "../core/live.js";
import { island } from "../core/patch.js";
import { scope } from "../core/session.js";
import { chooser } from "../parts/form.js";
import { splitName } from "../parts/jobs.js";
import { heading } from "../parts/layout.js";
import { empty } from "../parts/notes.js";

const SPANS = [
  ["0.25", "15 minutes"],
  ["1", "hour"],
  ["6", "6 hours"],
  ["24", "day"],
  ["168", "week"],
];

export function timelinePage(query) {
  let hours = SPANS.some(([span]) => span === query.hours) ? query.hours : "1";
  let holder = null;

  // The timeline measures and finds its parts in the document, so it waits until they are there.
  function paint(data) {
    if (!holder?.isConnected) return;
    if (!holder.firstChild) startTimeline(holder, (job) => go(["jobs", ...splitName(job.name)]));
    showScene(readPayload(data).drawn);
  }

  function draw({ jobs, complete, data }) {
    if (!jobs) return empty("No job ran or waited in that time.");
    queueMicrotask(() => paint(data));
    return [
      !complete &&
        h(
          "p",
          { class: "callout" },
          `Only the newest ${counted(jobs, "job")} are drawn, so the charts show less than was held and waited for.`,
        ),
      island(hours, () => (holder = h("div"))),
    ];
  }

  function choose(span) {
    hours = span;
    remember({ hours });
    view.refresh();
  }

  const view = live(() => get(`${scope()}/timeline`, { hours }), draw, { least: 5 * SECOND });
  return [heading("Timeline", h("div", { class: "toolbar" }, chooser("The last", SPANS, hours, choose))), view.node];
}
