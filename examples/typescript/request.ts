// Asks for exports, and prints where each one is.
//
// Usage: node request.js ACCOUNTS PAGES

import { exportAccount } from "./tasks.js";

const [accounts = 3, pages = 40] = process.argv.slice(2).map(Number);

const handles = [];
for (let account = 1; account <= accounts; account++) {
  handles.push(await exportAccount.send({ account, pages }));
}
for (const handle of handles) {
  const { path, attempt } = await handle.result();
  console.log(`${path} in attempt ${attempt}`);
}
