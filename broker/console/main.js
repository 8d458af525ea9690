// Shows the page that the address names, and whatever goes wrong.

import { Refusal, useToken } from "./api.js";
import { card, form, h } from "./dom.js";
import { plannerPage } from "./planner.js";
import { queuePage } from "./queue.js";
import { queuesPage } from "./queues.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));
let visit = new AbortController();
/** A refused action stays on show. A refresh that failed is forgotten once one works. */
let isPassing = false;

/** @type {(left: AbortSignal) => Promise<Node[]>} */
function page(left) {
  const [, kind, name] = location.hash.split("/");
  document.title = `${name ?? kind ?? ""} · leaseq`.replace(/^ · /, "");
  if (kind === "queue" && name) return queuePage(name, left);
  return kind === "planner" ? plannerPage() : queuesPage(left);
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  trouble.textContent = "";
  main.replaceChildren();
  const content = await page(signal);
  if (!signal.aborted) main.replaceChildren(...content);
}

function askForToken() {
  visit.abort();
  const secret = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*" });
  const signIn = () => {
    useToken(secret.value);
    return show();
  };
  const fields = form(signIn, h("label", {}, "Token", secret), h("button", {}, "Sign in"));
  main.replaceChildren(card("This broker needs a token", fields));
  secret.focus();
}

/** @type {(error: Error, passing: boolean) => void} */
function report(error, passing) {
  const needsToken = error instanceof Refusal && error.status === 401;
  if (needsToken) askForToken();
  trouble.textContent = needsToken && !sessionStorage.getItem("token") ? "" : error.message;
  isPassing = passing;
}

addEventListener("error", (event) => report(event.error, true));
addEventListener("unhandledrejection", (event) => report(event.reason, false));
addEventListener("fresh", () => isPassing && (trouble.textContent = ""));
addEventListener("click", () => (trouble.textContent = ""));
addEventListener("hashchange", () => show().then(() => main.focus()));
show();
