// Where the client and the worker report.

import { inspect } from "node:util";

export type LogLevel = "debug" | "info" | "warn" | "error";

/** The values that go with a line. A failure is in `err`. */
export type LogFields = Record<string, unknown>;

/** Pino and Bunyan have this shape, and `console` fits it. */
export type Logger = Record<LogLevel, (fields: LogFields, message: string) => void>;

export type Log = (level: LogLevel, message: string, fields?: LogFields) => void;

/** Without a logger, warnings and errors go to standard error. */
export function logTo(logger: Logger | undefined): Log {
  const write = async (level: LogLevel, message: string, fields: LogFields) => {
    if (logger) await logger[level](fields, message);
    else if (level === "warn" || level === "error") {
      console.error("leaseq: %s", message, ...(Object.keys(fields).length > 0 ? [fields] : []));
    }
  };
  // A logger that throws or rejects must not cost a call or a job.
  return (level, message, fields = {}) => {
    write(level, message, fields).catch((error) => {
      process.emitWarning(`the logger of leaseq failed: ${inspect(error)}`);
    });
  };
}
