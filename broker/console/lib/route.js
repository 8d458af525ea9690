// The address, such as `#/queue/mail/messages?state=held`. It has all that a page needs, so Back,
// a reload and a shared link show the same.

import { redraw } from "./redraw.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Params */

/** How many visits' scroll positions are kept. */
const MOST_VISITS = 100;

/** @type {(params: Params) => string} */
export function query(params) {
  const given = Object.entries(params).filter(([, it]) => it === 0 || it === "" || Boolean(it));
  const text = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return text && `?${text}`;
}

/** @type {(path: string, params?: Params) => string} */
export const href = (path, params = {}) => `#/${path}${query(params)}`;

export function route() {
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)(.*)$/s) ?? [];
  return { path, params: Object.fromEntries(new URLSearchParams(search)) };
}

/**
 * This page's address with some parameters changed. An empty one is left out.
 * @type {(changes: Params) => string}
 */
export function here(changes) {
  const { path, params } = route();
  const all = Object.entries({ ...params, ...changes });
  return href(path, Object.fromEntries(all.filter(([, value]) => value !== "")));
}

/** @type {(address: string) => void} */
export const go = (address) => location.assign(address);

/**
 * For changes too small to be a step for Back, such as a letter in a search.
 * @type {(changes: Params) => void}
 */
export function amend(changes) {
  history.replaceState(history.state, "", here(changes));
  redraw();
}

// A browser restores the scroll before a page has its data, when it is still too short.
history.scrollRestoration = "manual";

/** @type {Map<number, number>} */
const scrolls = new Map();
let visit = 0;
let visitedPath = route().path;
/** @type {number | undefined} */
let wantedScroll;

/**
 * Calls back on each step through the history, and says whether it leads to another page.
 * @type {(navigated: (isNewPage: boolean) => void) => void}
 */
export function followHistory(navigated) {
  const arrive = () => {
    if (history.state === null) history.replaceState(Math.random(), "");
    visit = history.state;
  };
  arrive();
  addEventListener("popstate", () => {
    if (history.state === visit) return;
    scrolls.set(visit, wantedScroll ?? scrollY);
    if (scrolls.size > MOST_VISITS) scrolls.delete([...scrolls.keys()][0]);
    const isNewPage = route().path !== visitedPath;
    arrive();
    visitedPath = route().path;
    wantedScroll = scrolls.get(visit) ?? 0;
    navigated(isNewPage);
    redraw();
  });
}

/** For when the page has all its data. */
export function restoreScroll() {
  if (wantedScroll !== undefined) scrollTo(0, wantedScroll);
  wantedScroll = undefined;
}
