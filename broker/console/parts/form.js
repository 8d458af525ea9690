// Forms. The browser keeps what is typed, and a field is set only when its given value changes.

import { h } from "../lib/dom.js";

/**
 * @import {Attributes, Child, Children, View} from "../lib/dom.js"
 * @typedef {Record<string, string>} Fields
 */

/** @type {(kind: string, submit: (fields: Fields) => unknown, ...children: Children) => View} */
export function form(kind, submit, ...children) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const entries = [...new FormData(event.target)].map(([name, it]) => [name, String(it)]);
    submit(Object.fromEntries(entries));
  };
  return h("form", { class: kind, onsubmit, autocomplete: "off" }, children);
}

/** @type {(label: string, control: View, help?: Child) => View} */
const labelled = (label, control, help) =>
  h("label", h("span", label), control, help && h("small", help));

const VERBATIM = { autocapitalize: "off", spellcheck: "false" };

/** @type {(label: string, attributes: Attributes, help?: Child) => View} */
export const input = (label, attributes, help) =>
  labelled(label, h("input", { ...VERBATIM, ...attributes }), help);

/** @type {(label: string, attributes: Attributes, help?: Child) => View} */
export const textarea = (label, attributes, help) =>
  labelled(label, h("textarea", { ...VERBATIM, ...attributes }), help);

/**
 * The empty option reads "any".
 * @type {(label: string, options: string[], attributes: Attributes, help?: Child) => View}
 */
export function select(label, options, attributes, help) {
  const choices = options.map((value) => h("option", { value }, value || "any"));
  return labelled(label, h("select", attributes, choices), help);
}

/** @type {(label: string) => View} */
export const submitButton = (label) => h("button.primary", label);

/**
 * Only the fields that were filled in.
 * @type {(fields: Fields) => Fields}
 */
export const filled = (fields) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== ""));

/** @type {(text: string) => Record<string, string>} */
export function parseHeaders(text) {
  const pair = (/** @type {string} */ line) => {
    const parts = line.match(/^([^=]+)=(.*)$/);
    if (!parts) throw new Error(`write the header "${line}" as NAME=VALUE`);
    return parts.slice(1);
  };
  return Object.fromEntries(text.split(/\r?\n/).filter(Boolean).map(pair));
}

/** @type {(headers: Record<string, string>) => string} */
export const showHeaders = (headers) =>
  Object.entries(headers)
    .map(([name, value]) => `${name}=${value}`)
    .join("\n");
