// The nodes of a cluster.

import type { Connection } from "../connection/connection.js";
import type { Abortable } from "../waiting.js";
import { NO_ID } from "../wire/fields.js";
import type * as wire from "../wire/generated/types.js";

/** One broker of a cluster. */
export interface ClusterNode {
  /** Its number in the cluster's configuration. */
  readonly id: number;
  readonly address: string;
  readonly role: "leader" | "follower" | "learner" | "other";
  /** How many of the leader's commits it lacks. Only a leader knows. */
  readonly lagCommits: number | undefined;
  /** What is wrong with it, for people. */
  readonly trouble: string | undefined;
  /** The version of leaseq that it runs, if the node that answered could find out. */
  readonly release: string | undefined;
}

/** A cluster, as one of its nodes sees it. */
export interface ClusterStatus {
  /** `undefined` until it has formed. */
  readonly id: string | undefined;
  readonly answeredBy: number;
  /** Rises with each election. */
  readonly term: number;
  readonly nodes: ClusterNode[];
  /** The data format in force. */
  readonly format: number;
}

/** The calls of `client.cluster`. A single broker answers them with `unsupported`. */
export class Cluster {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** The nodes, and how they are doing. */
  async get({ signal }: Abortable = {}): Promise<ClusterStatus> {
    return fromWire(await this.#connection.call("getCluster", {}, { signal }));
  }

  /** Takes in a node that is running at `HOST:PORT`, or notes its new address or folder. */
  async addNode(id: number, address: string, { signal }: Abortable = {}): Promise<ClusterStatus> {
    return fromWire(await this.#connection.call("addNode", { id, address }, { signal }));
  }

  /** Takes a node out, unless that would leave no majority running. */
  async removeNode(id: number, { signal }: Abortable = {}): Promise<ClusterStatus> {
    return fromWire(await this.#connection.call("removeNode", { id }, { signal }));
  }
}

function fromWire(cluster: wire.Cluster): ClusterStatus {
  return {
    ...cluster,
    id: cluster.id === NO_ID ? undefined : cluster.id,
    nodes: cluster.nodes.map((node) => ({
      ...node,
      trouble: node.trouble || undefined,
      release: node.release || undefined,
    })),
    // A broker of protocol version 1 names no format, and has the first.
    format: Math.max(cluster.format, 1),
  };
}
