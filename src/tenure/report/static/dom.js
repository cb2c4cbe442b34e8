// Building a page. Text goes in only as text nodes, so a name is never markup.

import { printable } from "./words.js";

export const byId = (id) => document.getElementById(id);

/** An attribute that is a function listens for the event of that name. What is absent or false is left out. */
export function h(tag, { style = {}, ...attributes } = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[`on${name}`] = value;
    else if (value || value === 0) node.setAttribute(name, value);
  }
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : printable(`${child}`));
  }
  return node;
}

export const cell = (kind, ...children) => h("td", { class: kind }, ...children);
export const link = (text, click) => h("button", { class: "link", type: "button", click }, text);

const MARKS = { good: "✓", bad: "✗", unknown: "?", none: "–" };

export function verdict(tone, text, mark = MARKS[tone]) {
  return h("span", { class: `verdict ${tone}` }, h("span", { class: "mark", "aria-hidden": "true" }, mark), text);
}

/** `columns` maps each heading to its class. */
export function table(label, columns, rows, kind = "") {
  const headings = Object.entries(columns).map(([name, style]) => h("th", { class: style, scope: "col" }, name));
  const made = h("table", { class: kind }, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows));
  return h("div", { class: "scroll", role: "region", tabindex: "0", "aria-label": label }, made);
}
