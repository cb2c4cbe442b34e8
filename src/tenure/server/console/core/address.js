// Where the reader is. It all lies after the `#`, so any page can be linked to and the server needs no routes.

import { withQuery } from "./api.js";

export const href = (parts, query) => withQuery(`#/${[parts].flat().map(encodeURIComponent).join("/")}`, query);

export function go(parts, query) {
  location.hash = href(parts, query);
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function here() {
  const [, route, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return {
    parts: route.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

/** Keeps a page's choices in its address, without drawing the page again. */
export function remember(choices) {
  const { parts, query } = here();
  const kept = Object.entries({ ...query, ...choices }).filter(([, value]) => value);
  history.replaceState(null, "", href(parts, Object.fromEntries(kept)));
}
