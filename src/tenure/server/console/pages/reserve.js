// A new reservation: first its quote, then its booking.

import { h } from "../report/dom.js";
import { go } from "../core/address.js";
import { get, send } from "../core/api.js";
import { once } from "../core/live.js";
import { may, scope } from "../core/session.js";
import { field, fields } from "../parts/form.js";
import { heading, intro } from "../parts/layout.js";
import { classField, countField, needsFields, needsOf } from "../parts/needs.js";
import { empty } from "../parts/notes.js";
import { quotedForm } from "../parts/quote.js";
import { forTenant } from "../parts/tenants.js";
import { say } from "../parts/toast.js";

const inUtc = (time) => time && `${time}Z`;

const reservationOf = (values) => ({
  ...needsOf(values),
  name: values.name,
  blocks: Number(values.blocks),
  from: inUtc(values.from),
  until: inUtc(values.until),
});

async function reserve(tenant, values) {
  const booked = await send("POST", `${scope(tenant)}/reservations`, reservationOf(values));
  say(`${booked.name} is reserved.`);
  go("calendar", { from: booked.from.slice(0, 10) });
}

function reservationForm(tenant, offer) {
  if (!offer.classes.length) return empty("The contract gives this tenant no class to reserve.");
  return quotedForm(
    {
      address: `${scope(tenant)}/quotes/reservation`,
      asked: reservationOf,
      order: may("reserve") && {
        words: "Reserve",
        failed: "It was not reserved",
        run: (values) => reserve(tenant, values),
      },
    },
    classField(offer, offer.classes, offer.classes.find((each) => each.reserved)?.name),
    fields(countField("GPUs", "gpus", "In each block."), countField("Blocks", "blocks", "Each is on one host.")),
    fields(
      field("From", { name: "from", type: "datetime-local" }, "In UTC. Blank for now."),
      field("Until", { name: "until", type: "datetime-local" }, "In UTC. Blank for no end."),
    ),
    field("Name", { name: "name", maxlength: 63 }, "Blank to have one made."),
    h("details", {}, h("summary", {}, "More needs"), needsFields(offer)),
  );
}

export const reservePage = (query) => [
  heading("New reservation"),
  intro("A reservation is billed for all of its window, used or not."),
  forTenant(query, (tenant) =>
    once(
      () => get(`${scope(tenant)}/offer`),
      (offer) => reservationForm(tenant, offer),
    ),
  ),
];
