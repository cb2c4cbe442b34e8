// Follows the ledger's events. They are never read: any at all means that what is on show may be old.

import { SECOND } from "../report/words.js";
import { outage, request } from "./api.js";
import { changed } from "./live.js";
import { checkSession, may, scope } from "./session.js";
import { watched } from "./watched.js";

/** The server says something every 15 s. */
const DEAD = 40 * SECOND;
const LONGEST_PAUSE = 8 * SECOND;

/** Without the stream, views still refresh on their timers. */
export const streaming = watched(false);

const pause = (length) => new Promise((resolve) => setTimeout(resolve, length));

async function listen(signal) {
  const ending = new AbortController();
  const end = () => ending.abort();
  let watchdog = setTimeout(end, DEAD);
  // A browser has only six connections to a server, so a tab that is out of sight gives its own up.
  document.addEventListener("visibilitychange", end, { signal: ending.signal });
  signal.addEventListener("abort", end, { signal: ending.signal });
  // Views wait out an outage, so it falls to `followEvents` to find when one is over.
  outage.watch(end, ending.signal);
  try {
    const response = await request(`${scope()}/events/stream?new=true`, { signal: ending.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    streaming.set(true);
    changed();
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, DEAD);
      if (!read.value.startsWith(":")) changed();
    }
  } finally {
    clearTimeout(watchdog);
    end();
    streaming.set(false);
  }
}

export async function followEvents(signal) {
  let failures = 0;
  while (!signal.aborted) {
    if (!document.hidden && may("read_evidence") && !outage.get()) {
      const began = Date.now();
      await listen(signal).catch(() => {});
      if (Date.now() - began > LONGEST_PAUSE) failures = 0;
      failures += 1;
    } else if (!outage.get()) {
      await pause(SECOND / 2);
      continue;
    }
    // This finds out why it ended, and during an outage whether the server is back.
    if (!signal.aborted) await checkSession().catch(() => {});
    await pause(Math.min(2 ** failures * 0.25 * SECOND + SECOND, LONGEST_PAUSE));
  }
}
