// Figures as people read them. What is not known is a dash, never a zero.

/** @typedef {number | null | undefined} Figure */

export const UNKNOWN = "–";
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** @param {(value: number) => string} write @returns {(value: Figure) => string} */
const known = (write) => (value) => (typeof value === "number" ? write(value) : UNKNOWN);
/** @param {number} value */
const tenths = (value) => (value < 10 ? String(Number(value.toFixed(1))) : WHOLE.format(value));

export const count = known((value) => WHOLE.format(value));
export const short = known((value) => (value < 10_000 ? tenths(value) : SHORT.format(value)));
export const rate = known((value) => `${short(value)}/s`);
export const percent = known((share) => `${tenths(share * 100)}%`);
export const ratio = known((value) => `${value.toFixed(2)}×`);
export const byteRate = known((value) => `${bytes(value)}/s`);

export const bytes = known((value) => {
  const step = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), BYTE_UNITS.length - 1);
  return `${tenths(value / 1024 ** step)} ${BYTE_UNITS[step]}`;
});

export const seconds = known((value) => {
  if (value < 120) return `${tenths(value)} s`;
  if (value < 7200) return `${tenths(value / 60)} min`;
  return value < 172_800 ? `${tenths(value / 3600)} h` : `${tenths(value / 86_400)} days`;
});

/** @param {number} total @param {string} noun */
export function plural(total, noun) {
  return `${count(total)} ${noun}${total === 1 ? "" : "s"}`;
}

/** `under_replicated` becomes `Under replicated`. @param {string} word */
export function words(word) {
  return sentence(word.replaceAll("_", " "));
}

/** A name such as `retention.ms` keeps its case. @param {string} text */
export function sentence(text) {
  return text.replace(/^[a-z](?=[a-z']*(?:[ ,]|$))/, (letter) => letter.toUpperCase());
}

/** In the browser's zone. A record may have any time, even one that is no date. @param {number} ms */
export function instant(ms) {
  const local = new Date(ms - new Date(ms).getTimezoneOffset() * 60_000);
  if (ms < 0 || !(local.getUTCFullYear() <= 9999)) return String(ms);
  return local.toISOString().slice(0, -1).replace("T", " ");
}

/** @param {number} ms */
export function clock(ms) {
  return instant(ms).slice(11, 19);
}

/** With the date only if it is not today's. @param {number} ms */
export function moment(ms) {
  const day = instant(ms).slice(0, 10);
  return instant(Date.now()).startsWith(day) ? clock(ms) : `${day} ${clock(ms)}`;
}

/** A member id without most of its UUID, which only tells twins apart. @param {string} text */
export function shortIds(text) {
  return text.replace(/(-[0-9a-f]{4})[0-9a-f]{4}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, "$1");
}
