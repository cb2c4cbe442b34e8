// Forms and their fields.

import { h } from "../report/dom.js";
import { Problem } from "../core/api.js";
import { problemNote } from "./notes.js";

let made = 0;

/** `control` is an element, or the attributes of an <input>. */
export function field(label, control, hint) {
  const input =
    control instanceof Element ? control : h("input", { autocomplete: "off", spellcheck: "false", ...control });
  input.id = `field-${++made}`;
  if (hint) input.setAttribute("aria-describedby", `${input.id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: input.id }, label),
    input,
    hint && h("small", { id: `${input.id}-hint` }, hint),
  );
}

export const fields = (...each) => h("div", { class: "fields" }, each);

/** Each option is a value, or a value and its words. */
export function select(attributes, options, chosen) {
  const option = ([value, words = value]) =>
    Object.assign(h("option", {}, words), { value, defaultSelected: `${value}` === `${chosen}` });
  return h(
    "select",
    attributes,
    options.map((each) => option([each].flat())),
  );
}

/** For a toolbar. */
export const chooser = (label, options, chosen, choose) =>
  h(
    "label",
    {},
    `${label} `,
    select({ "aria-label": label, change: (event) => choose(event.target.value) }, options, chosen),
  );

/** What was filled in, by name. A blank field is absent. */
export function valuesOf(node) {
  const filled = [...new FormData(node)].map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(filled.filter(([, value]) => value));
}

/** Lines of NAME=VALUE. */
export function pairs(label, text = "") {
  const lines = text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  const wrong = lines.find((line) => line.indexOf("=") < 1);
  if (wrong) throw new Problem(422, `${label}: "${wrong}" is not NAME=VALUE`);
  return Object.fromEntries(lines.map((line) => line.split(/=(.*)/, 2)));
}

/** Runs one request at a time for `button`, and shows in `trouble` why it failed. */
export async function attempt(button, trouble, failed, run) {
  // A button that was really disabled would lose the focus.
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  trouble.replaceChildren();
  try {
    await run();
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    trouble.replaceChildren(
      problemNote(problem.isOutage ? "No clear answer came. It is safe to try again" : failed, problem),
    );
  } finally {
    button.ariaDisabled = null;
  }
}

/** `run` is given the values. If it fails they stay as typed, above the words `failed` and the server's reason. */
export function form({ submit, failed, run, beside }, ...content) {
  const trouble = h("div");
  const button = h("button", { class: "primary" }, submit);
  function send(event) {
    event.preventDefault();
    attempt(button, trouble, failed, () => run(valuesOf(event.target)));
  }
  return h("form", { submit: send }, content, trouble, h("div", { class: "actions" }, button, beside));
}
