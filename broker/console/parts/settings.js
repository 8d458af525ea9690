// A queue's settings as fields. Their names, types and help come from the API's description.

import { h } from "../lib/dom.js";
import { capital, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { input, select } from "./form.js";
import { loaded } from "./layout.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Setting} from "../types.js"
 * @import {Fields} from "./form.js"
 * @typedef {Record<string, Setting>} Settings
 * @typedef {Record<string, {type: string | string[], description: string}>} Properties
 */

/** A setting that none of these names goes in the last. */
const SECTIONS = {
  "Attempts and failures": /^(visibility|max_receive|dead_letter|(max_)?backoff|breaker)/,
  "Size and age": /^(max_messages|max_bytes|overflow|ttl|on_expiry|retention|idempotency)/,
  Delivery: /^(max_leased|rate_limit|ordered)/,
  "Alerts and advice": /^/,
};

/** @type {() => Live<{components: {schemas: {Settings: {properties: Properties}}}}>} */
const description = () => live("openapi.json", { isConstant: true });

/** The settings that are "unlimited", and not "none", when they have no value. */
const LIMIT = /^(max_|rate_limit|worker_ceiling)/;
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

/** @type {(name: string) => string} */
export const settingLabel = (name) => (name === "ttl" ? "TTL" : capital(words(name)));

/**
 * Exactly, and as it may be typed.
 * @type {(name: string, value: Setting | undefined) => string}
 */
export function showSetting(name, value) {
  if (value === null) return LIMIT.test(name) ? "unlimited" : "none";
  if (name !== "max_bytes" || typeof value !== "number") return String(value ?? "");
  const power = BYTE_UNITS.findLastIndex((_, at) => value % 1024 ** at === 0);
  return `${value / 1024 ** power}${BYTE_UNITS[power]}`;
}

/**
 * A setting that `settings` lacks is left blank, for its default.
 * @type {(settings: Settings, isReadOnly: boolean) => Child}
 */
export const settingFields = (settings, isReadOnly) =>
  loaded(description(), ({ components }) => {
    const { properties } = components.schemas.Settings;
    const field = (/** @type {string} */ name) => {
      const [label, { type, description: help }] = [settingLabel(name), properties[name]];
      const value = showSetting(name, settings[name]);
      return type === "boolean"
        ? select(
            label,
            ["false", "true"],
            { name, value: value || "false", disabled: isReadOnly },
            help,
          )
        : input(
            label,
            { name, value, placeholder: value || "default", readonly: isReadOnly },
            help,
          );
    };
    const sectionOf = (/** @type {string} */ name) =>
      Object.entries(SECTIONS).find(([, pattern]) => pattern.test(name))?.[0];
    return Object.keys(SECTIONS).map((title) => {
      const names = Object.keys(properties).filter((name) => sectionOf(name) === title);
      return h("fieldset", h("legend", title), h("div.fields", names.map(field)));
    });
  });

/**
 * Only what was changed, so that someone else's change to the rest stays.
 * @type {(settings: Settings, fields: Fields) => Settings}
 */
export function changedSettings(settings, fields) {
  const properties = description().data?.components.schemas.Settings.properties ?? {};
  const changed = Object.entries(fields)
    .map(([name, text]) => [name, text.trim()])
    .filter(([name, text]) => text !== "" && text !== showSetting(name, settings[name]));
  return Object.fromEntries(
    changed.map(([name, it]) => [name, properties[name]?.type === "boolean" ? it === "true" : it]),
  );
}
