// Calls to the broker. The token lasts as long as the tab, and is sent as a header, never a cookie.

/**
 * @typedef {{seconds: number, ready: number, oldest_age_seconds: number}} Point
 * @typedef {{
 *   queue: string, paused: boolean, is_dlq: boolean, owner: string | null,
 *   dead_letter_queue: string | null, age_target_seconds: number | null,
 *   ready: number, leased: number, delayed: number, held: number, oldest_age_seconds: number,
 *   diagnosis: string, explanation: string, expected_wait_seconds: number | null,
 *   drain_seconds: number | null, never_drains: boolean, arrival_rate: number | null,
 *   completion_rate: number | null, job_seconds: number | null, workers: number | null,
 *   utilisation: number | null, workers_advised: number, points: Point[],
 * }} Queue
 */

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {(secret: string) => void} */
export const useToken = (secret) => sessionStorage.setItem("token", secret.trim());

/** @type {(action: string, request?: object) => Promise<any>} */
export async function call(action, request = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`console/api/${action}`, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      ...(token && { authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify(request),
  }).catch(() => {
    throw new Error("The broker does not answer. What you see may be out of date.");
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

/**
 * Calls `refresh` now and every two seconds, until the page is left.
 * @type {(left: AbortSignal, refresh: () => Promise<void>) => Promise<void>}
 */
export async function keepFresh(left, refresh) {
  await refresh();
  const again = async () => {
    if (left.aborted) return;
    if (!document.hidden)
      await refresh().then(() => dispatchEvent(new Event("fresh")), reportError);
    setTimeout(again, 2000);
  };
  setTimeout(again, 2000);
}
