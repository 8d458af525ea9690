// The types as a CommonJS program gets them.

import leaseq = require("leaseq");
import testing = require("leaseq/testing");

const task = new leaseq.App().task("double", {}, (args: { n: number }) => args.n * 2);
const run: Promise<{ result: number }> = testing.runTask(task, { n: 1 });

export = run;
