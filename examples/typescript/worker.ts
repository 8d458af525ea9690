// Runs the exports until SIGTERM.

import { app } from "./tasks.js";

await app.work({ concurrency: 8 });
