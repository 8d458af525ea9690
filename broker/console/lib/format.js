// Figures as people read them. `null` is a figure for which there is too little data.

const UNKNOWN = "–";
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const FINE = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

/** @type {(value: number | null) => string} */
export const number = (value) =>
  value === null ? UNKNOWN : (value < 10 ? FINE : WHOLE).format(value);

/** @type {(value: number) => string} */
export const shortNumber = (value) => (value < 10_000 ? number(value) : COMPACT.format(value));

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(perSecond: number | null) => string} */
export function rate(perSecond) {
  if (perSecond === null) return UNKNOWN;
  if (perSecond === 0 || perSecond >= 0.95) return `${number(perSecond)}/s`;
  return perSecond * 60 >= 0.95 ? `${number(perSecond * 60)}/min` : `${number(perSecond * 3600)}/h`;
}

/** @type {(share: number | null) => string} */
export const percent = (share) => (share === null ? UNKNOWN : `${Math.round(share * 100)}%`);

/** @type {(seconds: number | null) => string} */
export function duration(seconds) {
  if (seconds === null) return UNKNOWN;
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60 || (seconds > 60 && seconds < 120)) return `${number(seconds)} s`;
  if (seconds < 3600) return `${number(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${number(seconds / 3600)} h`;
  return `${number(seconds / 86400)} days`;
}

/** @type {Record<string, number>} */
const UNIT_SECONDS = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86400 };

/**
 * Reads a duration as a setting has it, such as `90s`.
 * @type {(text: string) => number}
 */
export const parseDuration = (text) =>
  [...text.matchAll(/([\d.]+)\s*(ms|[smhd])/g)].reduce(
    (sum, [, count, unit]) => sum + Number(count) * UNIT_SECONDS[unit],
    0,
  );

/** @type {(figures: {never_drains: boolean, drain_seconds: number | null}) => string} */
export const drain = (it) => (it.never_drains ? "never" : duration(it.drain_seconds));

/** @type {(count: number) => string} */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(count || 1) / 10), 4);
  return `${number(count / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {(time: string | number) => string} */
export function fromNow(time) {
  const seconds = Math.round((new Date(time).getTime() - Date.now()) / 1000);
  if (seconds === 0) return "just now";
  return seconds > 0 ? `in ${duration(seconds)}` : `${duration(-seconds)} ago`;
}

/** @type {(time: string | number) => string} */
export const clock = (time) => new Date(time).toLocaleTimeString();

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @type {(time: string) => string} */
export const date = (time) => DATE.format(new Date(time));

/**
 * A name from the API, such as `no_workers`.
 * @type {(name: string) => string}
 */
export const words = (name) => name.replaceAll("_", " ");

/** @type {(text: string) => string} */
export const sentence = (text) => text.replace(/^[a-z]+(?= )/, capital).replace(/[^.?]$/, "$&.");

/** @type {(text: string) => string} */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
