// What is shown without a session.

import { h } from "../report/dom.js";
import { Problem } from "../core/api.js";
import { signIn } from "../core/session.js";
import { field, form } from "../parts/form.js";
import { problemNote, prose } from "../parts/notes.js";

function showDoor(title, ...content) {
  document.title = `${title} · Tenure`;
  document.body.replaceChildren(
    h("main", { class: "door" }, h("span", { class: "wordmark" }, "Tenure"), h("h1", {}, title), content),
  );
}

async function enter({ token }) {
  // A header can hold nothing else, and the browser's own complaint would pass for an outage.
  if (!/^[!-~]+$/.test(token)) throw new Problem(422, "That is not a token: it has a space or an unusual character.");
  await signIn(token);
}

export function showSignIn(why) {
  showDoor(
    "Sign in",
    why && h("p", { class: "callout", role: "status" }, why),
    form(
      { submit: "Sign in", failed: "You are not signed in", run: enter },
      // For password managers, which file a secret under a name.
      h("input", { autocomplete: "username", value: "tenure", hidden: true }),
      field("Token", { name: "token", type: "password", required: true, autocomplete: "current-password" }),
    ),
    h(
      "p",
      { class: "note" },
      prose(
        "`tenure serve` prints the first token, and an operator issues others with `tenure token create`. A token from your site's OIDC issuer works too.",
      ),
    ),
  );
  document.querySelector("input").focus();
}

export function showUnreachable(problem, retry) {
  showDoor("Out of reach", problemNote("The console cannot start", problem, retry));
}
