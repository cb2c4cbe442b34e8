// A few words that confirm what was just done, and are read out.

import { h } from "../report/dom.js";
import { SECOND } from "../report/words.js";

export const toasts = h("div", { class: "toasts", role: "status" });

export function say(words) {
  const toast = h("p", {}, words);
  toasts.replaceChildren(toast);
  setTimeout(() => toast.remove(), 6 * SECOND);
}
