// Changing a queue's settings, and deleting it.

import { call, url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { may } from "../../lib/rights.js";
import { ask } from "../../parts/actions.js";
import { form, submitButton } from "../../parts/form.js";
import { button, empty, note } from "../../parts/layout.js";
import { deleteQueue } from "../../parts/queue-actions.js";
import { changedSettings, settingFields, settingLabel, showSetting } from "../../parts/settings.js";
import { table } from "../../parts/table.js";

/**
 * @import {Child} from "../../lib/dom.js"
 * @import {Fields} from "../../parts/form.js"
 * @import {Queue} from "../../types.js"
 */

/** @type {(queue: Queue, fields: Fields) => void} */
function review({ queue, settings }, fields) {
  const body = changedSettings(settings, fields);
  const names = Object.keys(body);
  const changes = table(names, (name) => name, [
    { title: "Setting", cell: settingLabel },
    { title: "From", kind: "wrap", cell: (name) => showSetting(name, settings[name]) },
    { title: "To", kind: "wrap", cell: (name) => h("strong", showSetting(name, body[name])) },
  ]);
  ask({
    title: `Change ${queue}`,
    body: () => (names.length > 0 ? changes : empty("Nothing was changed.")),
    confirm: () => names.length > 0 && "Save",
    run: async () => {
      await call("PATCH", url(["queues", queue]), { body });
      return `Saved the settings of ${queue}.`;
    },
  });
}

/** @type {(queue: Queue) => Child} */
export function settingsTab(queue) {
  const isAdmin = may("admin", queue.queue);
  return form(
    "card",
    (fields) => isAdmin && review(queue, fields),
    !isAdmin && note("Changing these needs the admin right on this queue."),
    settingFields(queue.settings, !isAdmin),
    isAdmin &&
      h(
        "div.row",
        submitButton("Review changes"),
        h("span.grow"),
        button("Delete the queue", () => deleteQueue(queue), "danger"),
      ),
  );
}
