// The pieces that pages are laid out with.

import { h } from "../report/dom.js";
import { clamp } from "../report/words.js";

export const heading = (title, ...actions) =>
  h("div", { class: "heading" }, h("h1", {}, title), h("div", { class: "actions" }, actions));

export const intro = (...words) => h("p", { class: "intro" }, words);
export const section = (title, ...content) => h("section", { "data-key": title }, h("h2", {}, title), content);
export const row = (key, ...cells) => h("tr", { "data-key": key }, cells);
export const small = (...words) => h("small", {}, words);
export const unit = (words) => h("span", { class: "unit" }, ` ${words}`);

/** Headline figures. Each is a label, a value and perhaps a remark. */
export function facts(...each) {
  const fact = ([label, value, remark]) =>
    h("div", { "data-key": label }, h("dt", {}, label), h("dd", {}, value, remark && small(remark)));
  return h("dl", { class: "facts" }, each.filter(Boolean).map(fact));
}

/** Labels beside what they label. One with nothing to say is left out. */
export function particulars(said) {
  const known = Object.entries(said).filter(([, value]) => value);
  return h(
    "dl",
    { class: "particulars" },
    known.map(([label, value]) => h("div", { "data-key": label }, h("dt", {}, label), h("dd", {}, value))),
  );
}

export const share = (part, whole) => `${(whole ? clamp(part / whole, 0, 1) * 100 : 0).toFixed(2)}%`;

/** It only pictures figures that stand beside it. `parts` are each a class and an amount. */
export function bar(parts, whole) {
  const pieces = parts
    .filter(([, amount]) => amount > 0)
    .map(([kind, amount]) => h("span", { class: kind, style: { width: share(amount, whole) } }));
  return h("span", { class: "bar", "aria-hidden": "true" }, pieces);
}

/** Each entry is a class and what it means. */
export const legend = (entries) =>
  h(
    "ul",
    { class: "legend" },
    entries.map(([kind, name]) => h("li", {}, h("span", { class: `swatch ${kind}` }), name)),
  );
