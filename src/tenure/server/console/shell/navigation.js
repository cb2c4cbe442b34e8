// The menu, with a count beside each page on which something waits for a person.

import { h } from "../report/dom.js";
import { figure, SECOND } from "../report/words.js";
import { href } from "../core/address.js";
import { live } from "../core/live.js";
import { may } from "../core/session.js";
import { loadAttention } from "../pages/overview.js";
import { menuPages } from "./pages.js";

export function navigation() {
  const links = new Map();
  const groups = [...Map.groupBy(menuPages(), (page) => page.group)].map(([group, pages]) => {
    for (const { name, title } of pages)
      links.set(name, h("a", { href: href(name) }, title, h("span", { class: "badge" })));
    const items = pages.map(({ name }) => h("li", {}, links.get(name)));
    return h(
      "div",
      {},
      h("span", { class: "label", "aria-hidden": "true" }, group),
      h("ul", { "aria-label": group }, items),
    );
  });

  function showCounts({ overview, proposals }) {
    const counts = {
      overview: overview.at_risk_count,
      proposals: proposals.length,
      effects: overview.unknown_effects,
      prerequisites: overview.prerequisites_lacking.length,
    };
    for (const [name, count] of Object.entries(counts)) {
      links.get(name)?.lastChild.replaceChildren(count ? figure(count) : "");
    }
  }

  function mark(current) {
    for (const [name, link] of links) link.ariaCurrent = name === current ? "page" : null;
  }

  const counter = may("read_pool") && live(loadAttention, showCounts, { least: 3 * SECOND }).node;
  return { node: h("nav", { "aria-label": "Pages" }, groups, h("div", { hidden: true }, counter)), mark };
}
