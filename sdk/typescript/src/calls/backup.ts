// Backups of a whole broker, which `leaseq restore` reads.

import type { Connection } from "../connection/connection.js";
import type { Abortable } from "../waiting.js";
import type * as wire from "../wire/generated/types.js";

/** The next bytes of a backup file. */
export interface BackupChunk {
  readonly data: Buffer;
  readonly doneBytes: number;
  /** The bytes that the broker has to go through. The file is about this large, or smaller. */
  readonly totalBytes: number;
}

export async function* backup(
  connection: Connection,
  { signal }: Abortable,
): AsyncGenerator<BackupChunk, void> {
  let request: wire.BackupInit = {};
  for (let offset = 0; ; ) {
    const { id, last, ...chunk } = await connection.call("backup", request, { signal });
    yield chunk;
    if (last) return;
    offset += chunk.data.length;
    request = { id, offset };
  }
}
