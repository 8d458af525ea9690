// An export that goes page by page, and that resumes at its last page after a crash.

import { setTimeout as sleep } from "node:timers/promises";
import { App } from "leaseq";

export const app = new App();

// The job of a worker that has died goes to another within ten seconds.
app.queue("exports", { visibilityTimeout: 10_000 });

export const exportAccount = app.task(
  "export",
  { queue: "exports", timeout: 600_000 },
  async ({ account, pages }: { account: number; pages: number }, job) => {
    for (let page = Number(job.lastProgress ?? 0) + 1; page <= pages; page++) {
      // This stands for the work. The signal ends it at a cancel, a timeout or a shutdown.
      await sleep(25, undefined, { signal: job.signal });
      job.progress(page);
    }
    return { path: `exports/${account}.csv`, attempt: job.attempt };
  },
);
