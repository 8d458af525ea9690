// Figures as people read them. `null` is a figure for which there is too little data.

const UNKNOWN = "unknown";

/** @type {(value: number | null) => string} */
export const number = (value) =>
  value?.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 }) ?? UNKNOWN;

/** @type {(value: number | null) => string} */
export function rate(value) {
  if (value === null) return UNKNOWN;
  return value > 0 && value < 0.5 ? `${number(value * 60)}/min` : `${number(value)}/s`;
}

/** @type {(share: number | null) => string} */
export const percent = (share) => (share === null ? UNKNOWN : `${Math.round(share * 100)}%`);

/** @type {(seconds: number | null) => string} */
export function duration(seconds) {
  if (seconds === null) return UNKNOWN;
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${number(seconds)} s`;
  if (seconds < 2 * 3600) return `${number(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${number(seconds / 3600)} h`;
  return `${number(seconds / 86400)} days`;
}

/** @type {(figures: {never_drains: boolean, drain_seconds: number | null}) => string} */
export const drain = (figures) =>
  figures.never_drains ? "never at this rate" : duration(figures.drain_seconds);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(ms: number) => string} */
export const time = (ms) => new Date(ms).toLocaleString();
