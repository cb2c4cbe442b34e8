// Pages about one tenant. A tenant has no choice; whoever sees the whole pool is asked which.

import { h } from "../report/dom.js";
import { remember } from "../core/address.js";
import { get } from "../core/api.js";
import { once } from "../core/live.js";
import { me } from "../core/session.js";
import { chooser } from "./form.js";
import { empty } from "./notes.js";

const loadTenants = async () => Object.keys((await get("/v1/overview")).gpus_held).sort();

/** Draws for the tenant that is chosen. With `whole`, the words for it, the choice may be the whole pool: null. */
export function forTenant(query, draw, { whole } = {}) {
  if (me().tenant) return draw(me().tenant);
  return once(loadTenants, (tenants) => {
    if (!tenants.length && !whole) return empty("The contract has no tenants.");
    const first = tenants.includes(query.tenant) ? query.tenant : whole ? "" : tenants[0];
    const body = h("div", {}, draw(first || null));
    function choose(tenant) {
      remember({ tenant });
      body.replaceChildren(h("div", {}, draw(tenant || null)));
    }
    return [
      h("div", { class: "toolbar" }, chooser("Tenant", whole ? [["", whole], ...tenants] : tenants, first, choose)),
      body,
    ];
  });
}
