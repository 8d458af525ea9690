// Where the client and the worker report.

export type LogLevel = "debug" | "info" | "warn" | "error";

/** The values that go with a line. A failure is in `err`. */
export type LogFields = Record<string, unknown>;

/** Pino and Bunyan have this shape, and `console` fits it. */
export type Logger = Record<LogLevel, (fields: LogFields, message: string) => void>;

export type Log = (level: LogLevel, message: string, fields?: LogFields) => void;

/** Without a logger, warnings and errors go to standard error. */
export function logTo(logger: Logger | undefined): Log {
  return (level, message, fields = {}) => {
    try {
      if (logger) logger[level](fields, message);
      else if (level === "warn" || level === "error") console.error(`leaseq: ${message}`, fields);
    } catch (error) {
      // A broken logger must not cost a call or a job.
      process.emitWarning(`the logger of leaseq threw ${error}`);
    }
  };
}
