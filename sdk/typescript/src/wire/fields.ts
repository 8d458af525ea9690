// Reads and writes single protobuf fields, for the generated code.
//
// Every write checks its value first. Callers may be untyped, and the broker answers a frame that
// it cannot decode by ending the connection.

import { isUint8Array } from "node:util/types";
import type { Reader, Writer } from "protobufjs/minimal.js";
import { checkDuration, checkTime, isRecord } from "../checks.js";
import { mustBe } from "../errors.js";

export type { Reader, Writer };

export const EPOCH = new Date(0);
export const NO_BYTES = Buffer.alloc(0);
export const NO_ID = "0000000000000000";

/** The largest `uint64` means "unlimited", and is `Infinity` here. */
const UNLIMITED = { low: -1, high: -1, unsigned: true };
/** By character code, with -1 for what is no digit. */
const HEX_DIGITS = Int8Array.from({ length: 128 }, (_, code) =>
  "0123456789abcdef".indexOf(String.fromCharCode(code).toLowerCase()),
);
const idBytes = Buffer.alloc(8);
/** One buffer of each usual length. */
const hexBytes = Array.from({ length: 64 }, (_, length) => Buffer.alloc(length));

export const read = {
  bool: (r: Reader): boolean => r.bool(),
  uint32: (r: Reader): number => r.uint32(),
  double: (r: Reader): number => r.double(),
  string: (r: Reader): string => r.string(),
  bytes: (r: Reader): Buffer => r.bytes() as Buffer,
  duration: (r: Reader): number => read.uint64(r),
  time: (r: Reader): Date => new Date(read.uint64(r)),

  hex(r: Reader): string {
    const length = r.uint32();
    r.skip(length);
    return (r.buf as Buffer).toString("hex", r.pos - length, r.pos);
  },

  uint64(r: Reader): number {
    const { low, high } = r.uint64();
    return (low & high) === -1 ? Infinity : (high >>> 0) * 2 ** 32 + (low >>> 0);
  },

  decimal(r: Reader): string {
    const { low, high } = r.uint64();
    return String((BigInt(high >>> 0) << 32n) | BigInt(low >>> 0));
  },

  id(r: Reader): string {
    idBytes.writeUInt32BE(r.fixed32(), 4);
    idBytes.writeUInt32BE(r.fixed32(), 0);
    return idBytes.toString("hex");
  },

  word<W>(r: Reader, words: ReadonlyMap<number, W>): W | "other" {
    return words.get(r.uint32()) ?? "other";
  },

  /** Where the message that begins here ends. */
  end(r: Reader): number {
    const length = r.uint32();
    return r.pos + length;
  },

  entry<V>(r: Reader, map: Record<string, V>, readValue: (r: Reader) => V, empty: V): void {
    let [key, value] = ["", empty];
    for (const end = read.end(r); r.pos < end; ) {
      const tag = r.uint32();
      if (tag >>> 3 === 1) key = r.string();
      else if (tag >>> 3 === 2) value = readValue(r);
      else r.skipType(tag & 7);
    }
    if (key !== "__proto__") map[key] = value;
    else Object.defineProperty(map, key, { value, enumerable: true, writable: true });
  },
};

export const write = {
  bool(w: Writer, tag: number, value: boolean, name: string): void {
    if (typeof value !== "boolean") throw mustBe(name, "true or false", value);
    w.uint32(tag).bool(value);
  },

  uint32(w: Writer, tag: number, value: number, name: string): void {
    if (typeof value !== "number" || value >>> 0 !== value) {
      throw mustBe(name, "a whole number from 0", value);
    }
    w.uint32(tag).uint32(value);
  },

  uint64(w: Writer, tag: number, value: number, name: string): void {
    if (value !== Infinity && !(Number.isSafeInteger(value) && value >= 0)) {
      throw mustBe(name, "a whole number from 0", value);
    }
    w.uint32(tag).uint64(value === Infinity ? UNLIMITED : value);
  },

  duration(w: Writer, tag: number, value: number, name: string): void {
    write.uint64(w, tag, Math.ceil(checkDuration(name, value, 0, Infinity)), name);
  },

  time(w: Writer, tag: number, value: Date, name: string): void {
    const time = checkTime(name, value);
    w.uint32(tag).uint64(Math.max(time, 0));
  },

  decimal(w: Writer, tag: number, value: string, name: string): void {
    if (typeof value !== "string" || !/^\d{1,20}$/.test(value) || BigInt(value) >> 64n) {
      throw mustBe(name, "a string as the broker gave it", value);
    }
    const [low, high] = [BigInt(value) & 0xffff_ffffn, BigInt(value) >> 32n];
    w.uint32(tag).uint64({ low: Number(low), high: Number(high), unsigned: true });
  },

  id(w: Writer, tag: number, value: string, name: string): void {
    const bytes = fromHex(value);
    if (bytes?.length !== 8) throw mustBe(name, "a string of 16 hex digits", value);
    w.uint32(tag).fixed32(bytes.readUInt32BE(4)).fixed32(bytes.readUInt32BE(0));
  },

  string(w: Writer, tag: number, value: string, name: string): void {
    if (typeof value !== "string") throw mustBe(name, "a string", value);
    w.uint32(tag).string(value.toWellFormed());
  },

  hex(w: Writer, tag: number, value: string, name: string): void {
    const bytes = fromHex(value);
    if (!bytes) throw mustBe(name, "a string of hex digits", value);
    w.uint32(tag).bytes(bytes);
  },

  bytes(w: Writer, tag: number, value: Uint8Array | string, name: string): void {
    if (typeof value === "string") write.string(w, tag, value, name);
    else if (isUint8Array(value)) w.uint32(tag).bytes(value);
    else throw mustBe(name, "a string or a Uint8Array", value);
  },

  word<W>(w: Writer, tag: number, value: W, name: string, words: ReadonlyMap<number, W>): void {
    const found = [...words].find(([, word]) => word === value);
    if (!found) throw mustBe(name, `one of ${[...words.values()].join(", ")}`, value);
    w.uint32(tag).uint32(found[0]);
  },

  map(w: Writer, tag: number, map: Readonly<Record<string, string>>, name: string): void {
    if (!isRecord(map)) throw mustBe(name, "a plain object", map);
    for (const key of Object.keys(map)) {
      w.uint32(tag).fork();
      write.string(w, 10, key, name);
      write.string(w, 18, map[key] as string, "a header's value");
      w.ldelim();
    }
  },

  message<M>(w: Writer, tag: number, value: M, name: string, fields: (w: Writer, it: M) => void) {
    if (typeof value !== "object" || value === null) throw mustBe(name, "an object", value);
    fields(w.uint32(tag).fork(), value);
    w.ldelim();
  },
};

/**
 * `Buffer.from` would stop at a bad digit without a word, and takes several times as long over a
 * receipt. The next call may overwrite what this gives.
 */
function fromHex(text: string): Buffer | undefined {
  if (typeof text !== "string" || text.length % 2 !== 0) return undefined;
  const length = text.length / 2;
  const bytes = hexBytes[length] ?? Buffer.alloc(length);
  for (let index = 0; index < length; index++) {
    const high = HEX_DIGITS[text.charCodeAt(2 * index)] ?? -1;
    const low = HEX_DIGITS[text.charCodeAt(2 * index + 1)] ?? -1;
    if ((high | low) < 0) return undefined;
    bytes[index] = (high << 4) | low;
  }
  return bytes;
}
