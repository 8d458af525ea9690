// The cluster's nodes.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { live } from "../lib/live.js";
import { callout, empty, figures, heading, loaded } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { badge, prose } from "../parts/values.js";

/**
 * @import {Child} from "../lib/dom.js"
 * @import {Live} from "../lib/live.js"
 * @import {Cluster} from "../types.js"
 */

/** @type {(cluster: Cluster) => Child} */
function view({ nodes, term, format, answered_by }) {
  const leader = nodes.find((it) => it.role === "leader" && !it.trouble);
  const well = nodes.filter((it) => !it.trouble).length;
  return [
    !leader && callout("bad", "No node leads, so every call fails until a majority can talk."),
    figures({
      "Nodes well": h(
        "span",
        { class: well < nodes.length && "bad" },
        `${well} of ${nodes.length}`,
      ),
      Leader: leader ? `node ${leader.id}` : "none",
      Term: number(term),
      "Data format": number(format),
      "As seen by": `node ${answered_by}`,
    }),
    table(nodes, (it) => String(it.id), [
      { title: "Node", cell: (it) => h("strong", String(it.id)) },
      {
        title: "Role",
        cell: (it) => badge(it.trouble ? "bad" : it === leader ? "busy" : "good", it.role),
      },
      { title: "Address", cell: (it) => h("code", it.address) },
      { title: "Release", kind: "minor", cell: (it) => it.release ?? "–" },
      { title: "Commits behind", kind: "number minor", cell: (it) => number(it.lag_commits) },
      {
        title: "Trouble",
        kind: "wrap",
        cell: (it) => (it.trouble ? h("span.bad", prose(it.trouble)) : "–"),
      },
    ]),
  ];
}

export function clusterPage() {
  /** @type {Live<Cluster>} */
  const reply = live("cluster");
  const isAlone = reply.failure?.code === "unsupported";
  return [
    heading("Cluster"),
    isAlone ? empty("This is a single broker, and no part of a cluster.") : loaded(reply, view),
  ];
}
