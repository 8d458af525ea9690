// Builds dist, which has the package in three forms:
//
//   require  CommonJS, with the types. This is the code that Node runs.
//   import   ES modules that only re-export that, so a program has one copy however it loads it.
//   module   ES modules for bundlers, which take them for both `import` and `require`.

import { spawnSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const require = createRequire(import.meta.url);
const ENTRIES = ["index"];

function compile(...flags) {
  const command = ["node_modules/typescript/bin/tsc", ...flags];
  if (spawnSync(process.execPath, command, { stdio: "inherit" }).status !== 0) process.exit(1);
}

function writeReExports(entry) {
  const path = `../require/${entry}.js`;
  const names = Object.keys(require(`../dist/require/${entry}.js`)).join(", ");
  const code = `import all from "${path}";\nexport const { ${names} } = all;\n`;
  writeFileSync(`dist/import/${entry}.js`, code);
  writeFileSync(`dist/import/${entry}.d.ts`, `export * from "${path}";\n`);
}

rmSync("dist", { recursive: true, force: true });
compile("--outDir", "dist/require", "--module", "commonjs", "--declaration");
compile("--outDir", "dist/module", "--noCheck");
writeFileSync("dist/require/package.json", '{ "type": "commonjs" }\n');
mkdirSync("dist/import");
ENTRIES.forEach(writeReExports);
