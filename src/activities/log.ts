type LogFunction = (fields: object, message: string) => void;

/** The part of a pino logger that is used. */
export interface Log {
  debug: LogFunction;
  info: LogFunction;
  warn: LogFunction;
  error: LogFunction;
}
