// How a job is named and how it stands, wherever it is shown.

import { h, verdict } from "../report/dom.js";
import { href } from "../core/address.js";
import { path } from "../core/api.js";
import { me, scope } from "../core/session.js";

/** Each state's tone, its mark if it has its own, and its words if they differ. */
export const STATES = {
  waiting: ["unknown", "○"],
  running: ["active", "►"],
  finished: ["unknown", "?", "awaits acceptance"],
  accepted: ["good"],
  rejected: ["bad"],
  failed: ["bad"],
  expired: ["bad"],
  refused: ["bad"],
  cancelled: ["none"],
};

export function jobState(state) {
  const [tone, mark, words = state] = STATES[state] ?? ["none"];
  return verdict(tone, words, mark);
}

export const jobAddress = (tenant, name) => scope(tenant) + path`/jobs/${name}`;

/** With its tenant, for whoever sees more than one. */
export const jobLink = (tenant, name) =>
  h("a", { href: href(["jobs", tenant, name]) }, !me().tenant && h("span", { class: "muted" }, `${tenant}/`), name);

/** Of a TENANT/NAME. */
export const splitName = (qualified) => qualified.split(/\/(.*)/s, 2);
