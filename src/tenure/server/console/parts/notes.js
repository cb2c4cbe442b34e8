// Sentences: the server's own, and those for when something is wrong or there is nothing to show.

import { h } from "../report/dom.js";

export const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);
export const sentence = (words) => capital(words) + (/[.?!]$/.test(words) ? "" : ".");

/** The server puts commands between backticks. */
export const prose = (words) => words.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

export function problemNote(title, problem, retry) {
  const others = (problem.errors ?? []).filter((each) => each !== problem.message);
  return h(
    "div",
    { class: "callout bad-edge", role: "alert" },
    h("b", {}, title),
    h("p", {}, prose(sentence(problem.message))),
    others.length > 0 &&
      h(
        "ul",
        {},
        others.map((each) => h("li", {}, prose(each))),
      ),
    retry && h("button", { type: "button", click: retry }, "Try again"),
  );
}

export const loading = () => h("p", { class: "loading" }, "Loading…");
export const empty = (title, ...more) =>
  h("div", { class: "empty" }, h("b", {}, title), more.length > 0 && h("p", {}, more));
export const note = (...words) => h("p", { class: "note" }, words);

/** Why a job waits or was refused. */
export function refusal({ text }) {
  const [, reason, detail] = text.match(/^(.*?\.)(?: (.*))?$/s) ?? [null, text];
  return [capital(reason), detail && h("small", {}, detail)];
}
