// The script of a worker's thread.

import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type { Plan } from "../channel.js";
import { Supervisor } from "./supervisor.js";

const port = parentPort as MessagePort;
const supervisor = new Supervisor(workerData as Plan, (message) => port.postMessage(message));
port.on("message", (message) => supervisor.onMessage(message));
