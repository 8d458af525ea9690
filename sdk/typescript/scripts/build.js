// Builds dist, which has the package in three forms:
//
//   require  CommonJS, with the types. This is the code that Node runs.
//   import   ES modules that only re-export that, so a program has one copy however it loads it.
//   module   ES modules for bundlers, which take them for both `import` and `require`.

import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const require = createRequire(import.meta.url);
const ENTRIES = ["index", "testing"];

function compile(...flags) {
  const command = ["node_modules/typescript/bin/tsc", ...flags];
  if (spawnSync(process.execPath, command, { stdio: "inherit" }).status !== 0) process.exit(1);
}

/** See src/worker/thread-source.d.ts. */
function writeThreadSource() {
  const { outputFiles } = buildSync({
    entryPoints: ["dist/module/worker/thread/main.js"],
    bundle: true,
    platform: "node",
    target: "node20",
    minifyWhitespace: true,
    legalComments: "none",
    write: false,
  });
  const licence = readFileSync("node_modules/protobufjs/LICENSE", "utf8");
  const parts = "long, under the Apache License 2.0, and protobufjs";
  const notice = `/*! The script below includes ${parts}:\n\n${licence}*/\n`;
  const source = JSON.stringify(outputFiles[0].text);
  const path = "worker/thread-source.js";
  writeFileSync(`dist/module/${path}`, `${notice}export const THREAD_SOURCE = ${source};\n`);
  writeFileSync(`dist/require/${path}`, `${notice}exports.THREAD_SOURCE = ${source};\n`);
  for (const form of ["module", "require"])
    rmSync(`dist/${form}/worker/thread`, { recursive: true });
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
writeThreadSource();
writeFileSync("dist/require/package.json", '{ "type": "commonjs" }\n');
mkdirSync("dist/import");
ENTRIES.forEach(writeReExports);
