type LogFunction = (fields: object, message: string) => void;

/** The part of a pino logger that is used. */
export interface Log {
  debug: LogFunction;
  info: LogFunction;
  warn: LogFunction;
  error: LogFunction;
}

const ignore = () => undefined;

export const NO_LOG: Log = { debug: ignore, info: ignore, warn: ignore, error: ignore };
