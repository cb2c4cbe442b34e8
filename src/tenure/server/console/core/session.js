// Who is signed in. The token is sent once and kept nowhere: a cookie that scripts cannot read stands for it.

import { answer, credentials, get, path, send } from "./api.js";

const SESSION = "/v1/session";
const ENDED = "Your session has ended: it expired, its token was revoked, or you signed out in another tab.";

let session;
let listener;

export const me = () => session.principal;

/** For what to show. The server decides again at every call. */
export const may = (action) => session.may.includes(action);

/** Where one tenant's routes begin, or with none the whole pool's. */
export const scope = (tenant = me().tenant) => (tenant ? path`/v1/tenants/${tenant}` : "/v1");

/** It is called with the session, or with null and why there is none. */
export function onSession(then) {
  listener = then;
}

function become(next, why = null) {
  if (session !== undefined && next?.csrf === session?.csrf) return;
  const ended = session && why;
  session = next;
  credentials.csrf = next?.csrf ?? "";
  listener(next, ended);
}

credentials.refused = () => become(null, ENDED);

export async function checkSession() {
  const asked = session;
  const found = await get(SESSION);
  // An answer from before a sign-in must not undo it.
  if (session === asked) become(found, ENDED);
}

export async function signIn(token) {
  become(await answer(SESSION, { method: "POST", headers: { Authorization: `Bearer ${token}` } }));
}

export async function signOut() {
  await send("DELETE", SESSION);
  become(null, "You have signed out.");
}
