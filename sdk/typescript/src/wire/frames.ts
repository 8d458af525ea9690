// Frames: a 4-byte big-endian length, and then that many bytes of protobuf.

import protobuf from "protobufjs/minimal.js";
import type { Writer } from "./fields.js";
import { readBrokerFrame } from "./generated/read.js";
import type { BrokerFrame, ClientFrameInit } from "./generated/types.js";
import { writeClientFrame } from "./generated/write.js";

const LENGTH_BYTES = 4;

export function encode<M>(fields: (w: Writer, message: M) => void, message: M): Buffer {
  const writer = protobuf.Writer.create();
  fields(writer, message);
  return writer.finish(true) as Buffer;
}

export function encodeFrame(frame: ClientFrameInit): Buffer {
  const bytes = encode((w, it) => writeClientFrame(w.fixed32(0), it), frame);
  bytes.writeUInt32BE(bytes.length - LENGTH_BYTES);
  return bytes;
}

/** Cuts a stream of bytes into frames. A frame that spans several chunks is copied once. */
export class FrameReader {
  #chunks: Buffer[] = [];
  #bytes = 0;

  push(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
  }

  /** The next frame, if it has fully arrived. Throws if it is garbled or over `maxBytes`. */
  next(maxBytes: number): BrokerFrame | undefined {
    const length = this.#contiguous(LENGTH_BYTES)?.readUInt32BE(0);
    if (length === undefined) return undefined;
    if (length > maxBytes) throw new RangeError(`a frame has ${length} bytes`);
    const end = LENGTH_BYTES + length;
    const chunk = this.#contiguous(end);
    if (chunk === undefined) return undefined;
    if (chunk.length === end) this.#chunks.shift();
    else this.#chunks[0] = chunk.subarray(end);
    this.#bytes -= end;
    return readBrokerFrame(protobuf.Reader.create(chunk.subarray(LENGTH_BYTES, end)), length);
  }

  /** The first chunk, once it holds at least this much. */
  #contiguous(bytes: number): Buffer | undefined {
    if (this.#bytes < bytes) return undefined;
    if ((this.#chunks[0]?.length ?? 0) < bytes) this.#chunks = [Buffer.concat(this.#chunks)];
    return this.#chunks[0];
  }
}
