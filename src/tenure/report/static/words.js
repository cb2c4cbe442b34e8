// How figures are spelt, as `words.py` spells them. Times are in milliseconds.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const FIGURES = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const figure = (value) => FIGURES.format(value);
export const counted = (many, noun) => `${figure(many)} ${noun}${many === 1 ? "" : "s"}`;
export const utc = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");

/** Spells each character that would act rather than show: a direction mark reorders the figures beside it. */
export function printable(text) {
  return text.replace(UNPRINTABLE, (found) => {
    const code = found.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** To the two largest units. */
export function about(length) {
  if (length > 0 && length < SECOND) return `${length}ms`;
  const units = [["d", DAY], ["h", HOUR], ["m", MINUTE], ["s", SECOND]];
  const largest = units.findIndex(([, size]) => length >= size || size === SECOND);
  const parts = units.slice(largest, largest + 2).map(([unit, size], index) => {
    const many = Math.floor((index ? length % units[largest][1] : length) / size);
    return many || !index ? `${many}${unit}` : "";
  });
  return parts.join(" ").trim();
}
