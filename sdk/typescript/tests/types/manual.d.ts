// What the samples of the manual take for granted.

import type * as leaseq from "leaseq";
import type * as tasks from "./tasks.js";

declare global {
  const app: typeof tasks.app;
  const exportTask: typeof tasks.exportTask;
  const sendMail: leaseq.Task<{ day: string }, void>;
  const accounts: number[];
  const secret: string;
  const pino: () => leaseq.Logger;
  function copyPage(page: number, signal: AbortSignal): Promise<void>;
}
