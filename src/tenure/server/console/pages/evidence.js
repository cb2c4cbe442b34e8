// The signed packet, and how to check it without trusting this server.

import { h } from "../report/dom.js";
import { scope } from "../core/session.js";
import { heading, intro } from "../parts/layout.js";
import { prose } from "../parts/notes.js";
import { forTenant } from "../parts/tenants.js";

const download = (address, file, words, kind = "") =>
  h("a", { class: `button ${kind}`, href: address, download: file }, words);
const step = (title, words, control) => h("li", {}, h("h2", {}, title), h("p", {}, prose(words)), control);

function steps(tenant) {
  // The name goes into a command, so it is one that no shell would read anything into.
  const name = /^[A-Za-z0-9][\w.-]*$/.test(tenant ?? "evidence") ? (tenant ?? "evidence") : "PACKET";
  const holds = tenant
    ? "this tenant's events, its part of the contract and its invoices"
    : "every event, the terms and every invoice";
  return h(
    "ol",
    { class: "steps" },
    step(
      "Take the packet",
      `It holds ${holds}, up to now.`,
      download(`${scope(tenant)}/packet`, `${name}.zip`, "Download the packet", "primary"),
    ),
    step(
      "Take the operator's key",
      "Anybody can sign a packet. Get the key once, check it with the operator by another way, and keep it.",
      download("/v1/key", "operator.pub", "Download the key"),
    ),
    step(
      "Verify it on your own machine",
      "This works out every invoice line and every promise's verdict again from the events.",
      h("pre", {}, `tenure verify ${name}.zip --key operator.pub`),
    ),
    step(
      "Keep the head",
      "With `--since`, it shows that a later packet has only added to this history.",
      download(`${scope(tenant)}/head`, `${name}.head`, "Download the head"),
    ),
  );
}

export const evidencePage = (query) => [
  heading("Evidence"),
  intro("You need not take these pages on trust. All that was billed and promised follows from a signed record."),
  forTenant(query, steps, { whole: "the whole pool" }),
];
