// Shows whichever the session calls for: the console, or the way in.

import { startUpdating } from "./core/live.js";
import { checkSession, onSession } from "./core/session.js";
import { followEvents } from "./core/stream.js";
import { showSignIn, showUnreachable } from "./shell/door.js";
import { showFrame } from "./shell/frame.js";

let shown = new AbortController();

onSession((session, why) => {
  shown.abort();
  shown = new AbortController();
  if (!session) return showSignIn(why);
  showFrame(shown.signal);
  followEvents(shown.signal);
});

function begin() {
  checkSession().catch((problem) => showUnreachable(problem, begin));
}

// Another tab may have signed out meanwhile, or in as somebody else.
addEventListener("focus", () => checkSession().catch(() => {}));
startUpdating();
begin();
