// What surrounds every page: who is signed in, whether the pool is real, and whether the server answers.

import { h, link, verdict } from "../report/dom.js";
import { here } from "../core/address.js";
import { now, outage } from "../core/api.js";
import { me, signOut } from "../core/session.js";
import { streaming } from "../core/stream.js";
import { prose } from "../parts/notes.js";
import { clock } from "../parts/spelling.js";
import { say, toasts } from "../parts/toast.js";
import { navigation } from "./navigation.js";
import { pageAt } from "./pages.js";

function provenance() {
  if (me().provenance === "measured") return null;
  return h(
    "p",
    { class: "provenance" },
    h("span", { class: "stamp" }, me().provenance),
    "This pool's GPUs do not exist.",
  );
}

function connection(signal) {
  const state = h("span", { id: "connection" });
  const banner = h("div", { class: "outage", role: "alert" });
  function show() {
    if (outage.get()) state.replaceChildren(verdict("bad", "Disconnected"));
    else state.replaceChildren(streaming.get() ? verdict("good", "Live", "●") : verdict("none", "Polling", "○"));
  }
  function warn(why) {
    const stale = ` What you see is as of ${clock(now())}. The console keeps trying.`;
    banner.replaceChildren(
      why ? h("p", { class: "callout bad-edge" }, h("b", {}, "Disconnected. "), prose(why), stale) : "",
    );
  }
  for (const each of [outage, streaming]) each.watch(show, signal);
  outage.watch(warn, signal);
  show();
  return { state, banner };
}

function account() {
  const { name, role, tenant } = me();
  const leave = () => signOut().catch((problem) => say(`You are still signed in. ${problem.message}`));
  return [
    h("span", { id: "principal" }, h("b", {}, name), ` ${role}`, tenant && ` of ${tenant}`),
    link("Sign out", leave),
  ];
}

export function showFrame(signal) {
  const { state, banner } = connection(signal);
  const main = h("main", { tabindex: "-1" });
  const menu = navigation();
  const skip = h("button", { class: "skip", click: () => main.focus() }, "Skip to the page");
  const masthead = h(
    "div",
    { class: "masthead" },
    h("span", { class: "wordmark" }, "Tenure"),
    provenance(),
    h("div", { class: "account" }, state, account()),
  );
  const footer = h("footer", {}, "Times are in UTC.");
  document.body.replaceChildren(
    h("header", {}, skip, masthead, banner),
    h("div", { class: "frame" }, menu.node, main),
    footer,
    toasts,
  );

  function showPage() {
    const { parts, query } = here();
    const page = pageAt(parts);
    document.querySelector("dialog")?.close();
    document.title = `${page.title} · Tenure`;
    menu.mark(page.under);
    main.replaceChildren(h("div", {}, page.show(query, ...parts.slice(1))));
  }

  function turnPage() {
    showPage();
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }

  addEventListener("hashchange", turnPage, { signal });
  showPage();
}
