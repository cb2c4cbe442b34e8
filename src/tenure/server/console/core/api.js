// Calls to /v1. The session's cookie goes with each, so the console can do only what its principal can.

import { SECOND } from "../report/words.js";
import { watched } from "./watched.js";

const PATIENCE = 60 * SECOND;
const SILENT = "The server does not answer.";

/** What the server refused and why, or with a status of 0 that nothing came back. */
export class Problem extends Error {
  constructor(status, detail, errors = []) {
    super(detail);
    Object.assign(this, { status, errors });
  }

  /** Whether the server is out of reach, so that the same request may work later. */
  get isOutage() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

/** Why the server is out of reach, or null. */
export const outage = watched(null);
export const credentials = { csrf: "", refused() {} };

let skew = 0;

/** By the server's clock, since deadlines are. */
export const now = () => Date.now() + skew;

/** A tag for a template whose values are names: each stays one segment of the path. */
export const path = (parts, ...names) => String.raw({ raw: parts }, ...names.map(encodeURIComponent));

export function withQuery(address, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return pairs.length ? `${address}?${new URLSearchParams(pairs)}` : address;
}

async function problemOf(response) {
  const said = await response.json().catch(() => ({}));
  return new Problem(response.status, said.detail ?? `The server answered ${response.status}.`, said.errors);
}

function silence() {
  outage.set(SILENT);
  throw new Problem(0, SILENT);
}

export async function request(address, options = {}) {
  const response = await fetch(address, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE), ...options }).catch(
    (error) => (options.signal?.aborted ? Promise.reject(error) : silence()),
  );
  const ahead = Date.parse(response.headers.get("Date")) - Date.now();
  // The header is in whole seconds, so a small difference says nothing.
  if (ahead) skew = Math.abs(ahead) > 3 * SECOND ? ahead : 0;
  const problem = response.ok ? null : await problemOf(response);
  outage.set(problem?.isOutage ? problem.message : null);
  if (response.status === 401 && !options.headers?.Authorization) credentials.refused();
  if (problem) throw problem;
  return response;
}

export async function answer(address, options) {
  const response = await request(address, options);
  return response.status === 204 ? null : response.json().catch(silence);
}

export const get = (address, query) => answer(withQuery(address, query));

/** Every page of a list that is known to be short. */
export async function getAll(address, query = {}) {
  const page = await get(address, { ...query, limit: 1000 });
  return page.next ? [...page.items, ...(await getAll(address, { ...query, after: page.next }))] : page.items;
}

/** The keys of changes that may or may not have been made. Sent again under its key, each is made only once. */
const unsettled = new Map();

export async function send(method, address, document) {
  const body = JSON.stringify(document);
  const change = `${credentials.csrf} ${method} ${address} ${body}`;
  const key = unsettled.get(change) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": credentials.csrf, "Idempotency-Key": key };
  unsettled.delete(change);
  try {
    return await answer(address, { method, headers, body });
  } catch (problem) {
    if (problem.isOutage) unsettled.set(change, key);
    throw problem;
  }
}
