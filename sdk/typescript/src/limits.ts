// The limits that every broker enforces. docs/protocol.md explains them.

export const FRAME_BYTES = 32 << 20;
export const HANDSHAKE_FRAME_BYTES = 64 << 10;
/** A body, however the broker is configured. */
export const BODY_BYTES = 16 << 20;
/** The names and values of one message's headers, together. */
export const HEADER_BYTES = 64 << 10;
/** The entries of one call. */
export const BATCH = 1000;
export const CALLS_IN_FLIGHT = 32_768;
export const KEY_BYTES = 512;
export const REASON_BYTES = 256;
export const DETAIL_BYTES = 8 << 10;
export const PROGRESS_BYTES = 4 << 10;
export const LEASE_MS = 12 * 3_600_000;
export const DELAY_MS = 365 * 24 * 3_600_000;
/** The delay of a release that pauses a whole group. */
export const GROUP_POSTPONEMENT_MS = 3_600_000;
/** Any wait that one call asks for. */
export const WAIT_MS = 5 * 60_000;
