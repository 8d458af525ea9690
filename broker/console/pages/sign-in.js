// Signing in and out.

import { hasSecret, setSecret } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { forget } from "../lib/live.js";
import { redraw } from "../lib/redraw.js";
import { may, token } from "../lib/rights.js";
import { href } from "../lib/route.js";
import { dismissNotice, dismissQuestion } from "../parts/actions.js";
import { form, input, submitButton } from "../parts/form.js";
import { button, callout, card, heading, note } from "../parts/layout.js";
import { link } from "../parts/links.js";
import { prose } from "../parts/values.js";

/**
 * @import {Failure} from "../lib/api.js"
 * @import {Child} from "../lib/dom.js"
 */

/**
 * Nothing that one token saw stays for the next.
 * @type {(secret: string | null) => void}
 */
function switchTo(secret) {
  setSecret(secret);
  forget(() => true);
  dismissQuestion();
  dismissNotice();
  redraw();
}

export const signOut = () => switchTo(null);

/** @type {(refusal: Failure) => Child} */
export function signInPage({ message }) {
  // Unless a token is all that is missing, the broker's reason matters: it may need TLS.
  const isExpected = !hasSecret() && message.includes("needs a token");
  return form(
    "card sign-in",
    ({ secret }) => switchTo(secret.trim()),
    h("h1", "Sign in"),
    isExpected ? note("This broker needs a token.") : callout("bad", prose(sentence(message))),
    input(
      "Token",
      {
        name: "secret",
        type: "password",
        required: true,
        pattern: "\\s*[!-~]+\\s*",
        autofocus: true,
      },
      "It is kept in this tab, until you sign out or close it.",
    ),
    submitButton("Sign in"),
  );
}

export const noRightPage = () => [
  heading("This token cannot observe"),
  card(
    null,
    h(
      "p",
      `The token “${token().data?.name}” has the observe right on no queue, and this page needs it.`,
    ),
    may("follow") &&
      h(
        "p",
        "It can still ",
        link(href("find"), "find a message"),
        " in the queues that it follows.",
      ),
    h("div.row", button("Use another token", signOut, "primary")),
  ),
];
