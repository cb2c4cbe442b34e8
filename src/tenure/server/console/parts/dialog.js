// Asks before a change. What it shows does not update, so what is confirmed is what was read.

import { h } from "../report/dom.js";
import { refreshAll } from "../core/live.js";
import { form } from "./form.js";
import { say } from "./toast.js";

/** `run` makes the change from the form's values, and returns the words that confirm it. */
export function ask({ title, submit, run }, ...content) {
  async function change(values) {
    const done = await run(values);
    dialog.close();
    say(done);
    refreshAll();
  }
  const back = h("button", { type: "button", click: () => dialog.close() }, "Go back");
  const dialog = h(
    "dialog",
    { "aria-labelledby": "question", close: () => dialog.remove() },
    h("h2", { id: "question" }, title),
    form({ submit, failed: "It was not done", run: change, beside: back }, content),
  );
  document.body.append(dialog);
  dialog.showModal();
  // A second press of Enter must not confirm what has not been read.
  (dialog.querySelector("input") ?? back).focus();
}

export const action = (words, click, kind = "") => h("button", { type: "button", class: kind, click }, words);
