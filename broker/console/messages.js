// The message browser. Looking changes nothing.

import { call } from "./api.js";
import { aside, box, button, card, form, h } from "./dom.js";
import { redrive } from "./failures.js";
import { counted, time } from "./format.js";

/**
 * @typedef {{at_ms: number, reason: string, detail: string, worker: string, attempt: number}} Failure
 * @typedef {{
 *   id: string, queue: string, state: string, body: string, is_binary: boolean, is_cut: boolean,
 *   bytes: number, headers: Record<string, string>, group: string, source_queue: string,
 *   receive_count: number, sent_at_ms: number, failures: Failure[], failures_left_out: number,
 * }} Message
 */

const STATES = ["", "ready", "leased", "delayed", "held"];

export class Browser {
  #state = h("select", {}, ...STATES.map((value) => h("option", { value }, value || "any")));
  #reason = h("input", { type: "search" });
  #id = h("input", { type: "search" });
  #list = box("stack");

  /** @param {string} queue */
  constructor(queue) {
    this.queue = queue;
    const filters = form(
      () => this.search(),
      h("label", {}, "State", this.#state),
      h("label", {}, "Failure contains", this.#reason),
      h("label", {}, "Id", this.#id),
      h("button", {}, "Search"),
    );
    this.element = card("Messages, oldest first", filters, this.#list);
  }

  /** @param {string} reason */
  async showReason(reason) {
    [this.#state.value, this.#reason.value, this.#id.value] = ["", reason, ""];
    await this.search();
    this.#reason.focus();
  }

  /** @param {number} cursor */
  async search(cursor = 0) {
    const filter = {
      state: this.#state.value || null,
      reason: this.#reason.value || null,
      id: this.#id.value.trim() || null,
    };
    /** @type {{messages: Message[], next: number | null}} */
    const { messages, next } = await call("messages", { queue: this.queue, filter, cursor });
    this.#list.replaceChildren(...messages.map(view));
    if (messages.length === 0) this.#list.append(aside("No message matches."));
    if (next !== null)
      this.#list.append(
        box(
          "row",
          button("Next page", () => this.search(next)),
        ),
      );
    if (cursor > 0) this.#list.querySelector("summary")?.focus();
  }
}

/** @type {(message: Message) => HTMLElement} */
function view(message) {
  const { id, queue, body, group, source_queue } = message;
  const facts = [
    `${message.state} in ${queue}`,
    `sent ${time(message.sent_at_ms)}`,
    `${counted(message.receive_count, "attempt")} here`,
    counted(message.bytes, "byte"),
    message.is_binary && "shown as base64",
    message.is_cut && "cut short here; leaseq peek has it whole",
    group && `group ${group}`,
  ];
  const headers = Object.entries(message.headers).map(([name, value]) => `${name}: ${value}`);
  return h(
    "details",
    {},
    h("summary", {}, h("code", { className: "quiet" }, id), " ", body.slice(0, 80)),
    box(
      "stack",
      aside(facts.filter(Boolean).join(" · ")),
      headers.length > 0 && h("pre", { tabIndex: 0 }, headers.join("\n")),
      h("pre", { tabIndex: 0 }, body),
      ...message.failures.slice(0, 1).map(failure),
      message.failures_left_out > 0 && aside(`${message.failures_left_out} more are left out`),
      ...message.failures.slice(1).map(failure),
      source_queue &&
        box(
          "row",
          button(`Redrive to ${source_queue}`, () => redrive(queue, { id })),
        ),
    ),
  );
}

/** @type {(failure: Failure) => HTMLElement} */
const failure = ({ at_ms, reason, detail, worker, attempt }) =>
  box(
    "",
    h("h3", {}, `Attempt ${attempt} failed: ${reason}`),
    aside(worker ? `${time(at_ms)}, on ${worker}` : time(at_ms)),
    detail && h("pre", { tabIndex: 0 }, detail),
  );
