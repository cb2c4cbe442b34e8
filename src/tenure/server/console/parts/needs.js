// The fields that a job and a reservation share, filled from what the tenant is offered.

import { h } from "../report/dom.js";
import { field, fields, pairs, select } from "./form.js";
import { particulars } from "./layout.js";
import { money } from "./spelling.js";

/** The class, above the terms of the one that is chosen. */
export function classField(offer, classes, chosen) {
  const priced = ({ name, price }) => [
    name,
    `${name}: ${money(price, offer.currency, { exact: true })} ${offer.currency} a GPU-hour`,
  ];
  const terms = h("div");
  const control = select({ name: "class", change: showTerms }, classes.map(priced), chosen);
  function showTerms() {
    const clauses = Object.entries(classes[control.selectedIndex].clauses);
    terms.replaceChildren(particulars(Object.fromEntries(clauses.map(([key, words]) => [offer.labels[key], words]))));
  }
  showTerms();
  return [field("Class", control), h("details", {}, h("summary", {}, "Its terms"), terms)];
}

/** A tenant is told only of what it has had, so these suggest and do not restrict. */
function suggesting(label, name, known, hint) {
  const list = h(
    "datalist",
    { id: `known-${name}` },
    known.map((value) => h("option", { value })),
  );
  return [field(label, { name, list: list.id }, hint), list];
}

export const countField = (label, name, hint) =>
  field(label, { name, type: "number", min: 1, value: 1, required: true }, hint);

export const needsFields = (offer) => [
  fields(
    suggesting("GPU model", "model", offer.models, "Blank for any."),
    suggesting("MIG slice", "slice", offer.slices, "Blank for whole GPUs."),
    suggesting("Data class", "data", offer.data, "Blank for none."),
  ),
  field("Host labels", h("textarea", { name: "require", rows: 2 }), "NAME=VALUE, one a line."),
];

export const needsOf = (values) => ({
  class: values.class,
  gpus: Number(values.gpus),
  model: values.model,
  slice: values.slice,
  data: values.data,
  require: pairs("Host labels", values.require),
});
