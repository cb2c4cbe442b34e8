// Times, sizes and money, beyond what the report spells. Unknown is never spelt as zero.

import { h } from "../report/dom.js";
import { about, counted, SECOND, utc } from "../report/words.js";
import { now } from "../core/api.js";

const HUNDREDTHS = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

export const instant = (time) => new Date(time).getTime();

/** Today's date goes without saying. */
export const clock = (time) => utc(time).replace(utc(now()).slice(0, 11), "");
export const when = (time) => h("time", { datetime: new Date(time).toISOString(), class: "nowrap" }, clock(time));

export const lasting = (from, to = now()) =>
  about(Math.max(0, Math.round((instant(to) - instant(from)) / SECOND)) * SECOND);
export const fromNow = (time) => (instant(time) > now() ? `in ${lasting(now(), time)}` : `${lasting(time)} ago`);
export const seconds = (many) => about(many * SECOND);

export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);
export const hours = (many) => (many > 0 && many < 0.01 ? "<0.01" : HUNDREDTHS.format(many));

export function size({ workers, slice }) {
  const unit = slice ? `${slice} slice` : "GPU";
  if (workers.length === 1) return counted(workers[0], unit);
  if (new Set(workers).size === 1) return `${workers.length} × ${counted(workers[0], unit)}`;
  return `${counted(
    workers.reduce((sum, gpus) => sum + gpus),
    unit,
  )} in ${workers.length} workers`;
}

export const some = (names, most = 6) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

/** `amount` is a decimal in a string, and is rounded as one: it never passes through a float. */
export function money(amount, currency, { exact = false } = {}) {
  if (amount === null) return "unstated";
  const minor = new Intl.NumberFormat("en-US", { style: "currency", currency }).resolvedOptions().maximumFractionDigits;
  const digits = { minimumFractionDigits: minor, maximumFractionDigits: exact ? 12 : minor };
  const spelt = new Intl.NumberFormat("en-US", { ...digits, roundingMode: "halfEven", signDisplay: "negative" }).format(
    amount,
  );
  if (/[1-9]/.test(spelt) || !Number(amount)) return spelt;
  // Only nothing is shown as nothing.
  return new Intl.NumberFormat("en-US", { maximumSignificantDigits: 1 }).format(amount);
}

/** The sum of amounts of six decimals at most, or null if any is unstated. */
export function total(amounts) {
  if (amounts.includes(null)) return null;
  const millionths = (amount) => BigInt(amount.replace(/\.(\d*)$|$/, (_, decimals = "") => decimals.padEnd(6, "0")));
  return `${amounts.reduce((sum, amount) => sum + millionths(amount), 0n)}e-6`;
}
