// Writes src/wire/generated from the .proto files. With --check it writes nothing, and fails if
// those files are out of date.
//
// The code that it writes uses protobufjs through src/wire/fields.ts, and has each value in the
// form that JavaScript would choose: see `kindOf`.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import protobuf from "protobufjs";

const PROTO = fileURLToPath(new URL("../../../proto", import.meta.url));
const GENERATED = fileURLToPath(new URL("../src/wire/generated", import.meta.url));
const NOTICE = "// Written by scripts/generate-wire.js from the .proto files. Do not edit.\n";

const [VARINT, FIXED64, DELIMITED] = [0, 1, 2];
/** The functions of fields.ts, each with its wire type, its type and its default. */
const KINDS = {
  bool: [VARINT, "boolean", "false"],
  uint32: [VARINT, "number", "0"],
  uint64: [VARINT, "number", "0"],
  duration: [VARINT, "number", "0"],
  time: [VARINT, "Date", "EPOCH"],
  decimal: [VARINT, "string", '"0"'],
  id: [FIXED64, "string", "NO_ID"],
  double: [FIXED64, "number", "0"],
  string: [DELIMITED, "string", '""'],
  hex: [DELIMITED, "string", '""'],
  bytes: [DELIMITED, "Buffer", "NO_BYTES"],
};

function kindOf({ name, type, parent }) {
  // A message is encoded when it is given to the client, so that a bad one fails alone.
  if (type === "NewMessage") return "bytes";
  if (type === "bytes" && /^(receipts?|ack|ticket|producer)$/.test(name)) return "hex";
  if (type === "fixed64") return "id";
  if (type !== "uint64") return type;
  if (/(^a|A)tMs$/.test(name)) return "time";
  if (name.endsWith("Ms")) return "duration";
  const isOpaque = /cursor$/i.test(name) || (name === "id" && !parent.name.endsWith("Frame"));
  return isOpaque ? "decimal" : "uint64";
}

/** How the generated code declares, reads and writes one value of a field. */
function codeFor(field) {
  const [kind, { type }] = [kindOf(field), field];
  if (kind in KINDS) {
    const [wireType, declared, empty] = KINDS[kind];
    const init = kind === "bytes" ? "Uint8Array | string" : declared;
    return { wireType, declared, init, empty, read: `read.${kind}(r)`, write: [kind] };
  }
  if (field.resolvedType instanceof protobuf.Enum) {
    const [declared, words] = [`${type} | "other"`, `wire.${constantCase(type)}`];
    const [read, write] = [`read.word(r, ${words})`, ["word", words]];
    return { wireType: VARINT, declared, init: type, empty: '"other"', read, write };
  }
  if (!field.resolvedType) throw new Error(`${field.fullName} has the unknown type ${type}`);
  const [read, write] = [`read${type}(r, read.end(r))`, ["message", `write${type}`]];
  return { wireType: DELIMITED, declared: type, init: `${type}Init`, read, write };
}

function describe(field) {
  const name = field.name.replace(/Ms$/, "");
  const { wireType, declared, init, empty, read, write } = codeFor(field);
  const tag = field.id * 8 + (field.map ? DELIMITED : wireType);
  const [writer, ...more] = write;
  const writeOne = (value) =>
    `write.${writer}(${["w", tag, value, `"${name}"`, ...more].join(", ")});`;
  const shared = { name, tag, write: writeOne(`it.${name}`), read: `it.${name} = ${read};` };
  if (field.map) {
    const map = `Record<string, ${declared}>`;
    return {
      ...shared,
      declared: map,
      init: `Readonly<${map}>`,
      empty: "{}",
      read: `read.entry(r, it.${name}, read.${writer}, ${empty});`,
      write: `write.map(w, ${tag}, it.${name}, "${name}");`,
    };
  }
  if (field.repeated) {
    if (wireType !== DELIMITED) throw new Error(`${field.fullName} would be packed`);
    return {
      ...shared,
      declared: `${declared}[]`,
      init: `Array<${init}>`,
      empty: "[]",
      read: `it.${name}.push(${read});`,
      write: `for (const one of it.${name}) ${writeOne("one")}`,
    };
  }
  const mayBeAbsent = field.partOf || empty === undefined;
  if (!mayBeAbsent) return { ...shared, declared, init, empty };
  return { ...shared, declared: `${declared} | undefined`, init, empty: "undefined" };
}

const constantCase = (name) => name.replace(/(?<=.)[A-Z]/g, "_$&").toUpperCase();
const fieldsOf = (type) => type.fieldsArray.toSorted((a, b) => a.id - b.id).map(describe);
const lines = (items, indent, line) => items.map((it) => `${indent}${line(it)}\n`).join("");

function declareEnum({ name, values }) {
  const words = Object.entries(values)
    .filter(([, number]) => number !== 0)
    .map(([value, number]) => [number, value.slice(constantCase(name).length + 1).toLowerCase()]);
  const entries = lines(words, "  ", ([number, word]) => `[${number}, "${word}"],`);
  return `export type ${name} = ${words.map(([, word]) => `"${word}"`).join(" | ")};
export const ${constantCase(name)} = new Map<number, ${name}>([\n${entries}]);\n`;
}

function declareRead(type) {
  const members = lines(fieldsOf(type), "  ", (it) => `${it.name}: ${it.declared};`);
  return `export interface ${type.name} {\n${members}}\n`;
}

function declareWritten(type) {
  const members = lines(fieldsOf(type), "  ", (it) => `${it.name}?: ${it.init} | undefined;`);
  return `export interface ${type.name}Init {\n${members}}\n`;
}

function defineRead(type) {
  const [{ name }, fields] = [type, fieldsOf(type)];
  return `export function empty${name}(): wire.${name} {
  return {\n${lines(fields, "    ", (it) => `${it.name}: ${it.empty},`)}  };
}

export function read${name}(r: Reader, end: number): wire.${name} {
  const it = empty${name}();
  while (r.pos < end) {
    const tag = r.uint32();
    switch (tag) {
${lines(fields, "      ", (it) => `case ${it.tag}: ${it.read} break;`)}      default: r.skipType(tag & 7);
    }
  }
  return it;
}\n`;
}

function defineWrite(type) {
  const body = lines(fieldsOf(type), "  ", (it) => `if (it.${it.name} !== undefined) ${it.write}`);
  const [w, it] = body ? ["w", "it"] : ["_w", "_it"];
  const signature = `write${type.name}(${w}: Writer, ${it}: wire.${type.name}Init): void`;
  return `export function ${signature} {\n${body}}\n`;
}

/** The type and all that it holds, by name. */
function reachableFrom(type) {
  const found = new Set([type]);
  for (const { fieldsArray = [] } of found) {
    for (const { resolvedType } of fieldsArray) if (resolvedType) found.add(resolvedType);
  }
  return [...found].sort((a, b) => (a.name < b.name ? -1 : 1));
}

function generate() {
  const root = new protobuf.Root();
  root.resolvePath = (_, path) => join(PROTO, path);
  root.loadSync("leaseq/v1/leaseq.proto").resolveAll();
  const [written, read] = ["ClientFrame", "BrokerFrame"].map((frame) =>
    reachableFrom(root.lookupType(frame)),
  );
  const isEnum = (type) => type instanceof protobuf.Enum;
  const messages = (types) => types.filter((type) => !isEnum(type));
  const imports = (names) =>
    `import { ${names} } from "../fields.js";\nimport * as wire from "./types.js";\n`;
  return {
    "types.ts": [
      ...[...new Set([...written, ...read])].filter(isEnum).map(declareEnum),
      ...messages(written).map(declareWritten),
      ...messages(read).map(declareRead),
    ],
    "write.ts": [imports("type Writer, write"), ...messages(written).map(defineWrite)],
    "read.ts": [
      imports("EPOCH, NO_BYTES, NO_ID, type Reader, read"),
      ...messages(read).map(defineRead),
    ],
  };
}

for (const [name, parts] of Object.entries(generate())) {
  const [path, text] = [join(GENERATED, name), [NOTICE, ...parts].join("\n")];
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    console.error(`${path} is out of date; run scripts/generate-wire.js`);
    process.exitCode = 1;
  }
}
