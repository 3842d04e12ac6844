import { setTimeout as sleep } from 'node:timers/promises';
import { defineTool, Rejected, Unavailable } from 'backstitch';
import { z } from 'zod';

/** A fault stands in for one request. It gets `land`, which makes the effect, and the tool's second argument. */
export const fault = {
  none: (land) => land(),
  reject: () => Promise.reject(new Rejected('The target said no.', { code: 'declined', details: { retry: false } })),
  unavailable: () => Promise.reject(new Unavailable('The target is down.')),
  loseRequest: () => Promise.reject(new Error('socket hang up')),
  loseReply: async (land) => {
    await land();
    throw new Error('socket hang up');
  },
  landAfter: (ms) => async (land) => {
    await sleep(ms);
    return land();
  },
};

/** A fault that holds its request until the test lets it go on as `then`. */
export function gate(then = fault.none) {
  let open, reach;
  const opened = new Promise((resolve) => (open = resolve));
  const reached = new Promise((resolve) => (reach = resolve));
  const hold = async (land) => {
    reach();
    await opened;
    return then(land);
  };
  return Object.assign(hold, { open, reached });
}

/** The outside world of one task. Tests judge by `effects`: `+a` is write a landing, and `-a` its compensation. */
export class Target {
  effects = [];
  requests = [];
  #faults = new Map();
  #byKey = new Map();

  /** The faults for the next requests of an operation such as `+a`, `-a` or `?+a` (its look-up). */
  on(operation, ...faults) {
    this.#faults.set(operation, faults);
    return this;
  }

  always(operation, theFault) {
    return this.on(operation, ...Array(1000).fill(theFault));
  }

  requestsFor(operation) {
    return this.requests.filter((request) => request.operation === operation);
  }

  handle(operation, call, land, subject) {
    this.requests.push({ operation, at: Date.now(), subject, ...call });
    return (this.#faults.get(operation)?.shift() ?? fault.none)(land, call);
  }

  write(operation, call, { deduplicates }, subject) {
    const land = () => {
      if (deduplicates && this.#byKey.has(call.key)) return this.#byKey.get(call.key);
      this.effects.push(operation);
      this.#byKey.set(call.key, { id: `${operation.slice(1)}-${this.effects.length}` });
      return this.#byKey.get(call.key);
    };
    return this.handle(operation, call, land, subject);
  }

  lookUp(operation, call) {
    const find = () =>
      this.#byKey.has(call.key) ? { status: 'found', output: this.#byKey.get(call.key) } : { status: 'not_found' };
    return this.handle(`?${operation}`, call, find);
  }
}

const targets = new Map();

export function targetOf(taskId) {
  if (!targets.has(taskId)) targets.set(taskId, new Target());
  return targets.get(taskId);
}

export const forgetTarget = (taskId) => targets.delete(taskId);

export const retry = { attempts: 3, initialDelay: 10, maxDelay: 20 };
const input = z.object({ name: z.string() });

function operation(sign, { lookUp, ...options }) {
  const nameIn = (subject) => sign + (sign === '+' ? subject : subject.input).name;
  return {
    retry,
    ...options,
    execute: (subject, call) =>
      targetOf(call.taskId).write(nameIn(subject), call, { deduplicates: options.idempotent }, subject),
    ...(lookUp && { reconcile: (subject, call) => targetOf(call.taskId).lookUp(nameIn(subject), call) }),
  };
}

const tool = (options, rest) => defineTool({ description: 'A test tool.', input, ...operation('+', options), ...rest });
const write = (options, undo = options) => tool(options, { compensate: operation('-', undo) });

/** For tools that wait out their settling time: an attempt settles `SETTLED_AFTER` ms after it is handed out. */
const brief = { timeout: 1500, settlingTime: 1000 };
export const SETTLED_AFTER = 2500;

export const tools = {
  keyed: write({ idempotent: true }),
  keyedBriefly: write({ idempotent: true, ...brief }),
  forgetful: write({ idempotent: { retention: 2500 }, ...brief, retry: { attempts: 3, initialDelay: '3s' } }),
  patient: write({ idempotent: true, retry: { initialDelay: '1m' } }),
  lookedUp: write({ lookUp: true, ...brief }, brief),
  lookedUpBothWays: write({ lookUp: true, ...brief }),
  upsert: write({ repeatable: true, ...brief }),
  blind: write(brief),
  email: tool(brief, { effect: 'irreversible' }),
  emailSlowly: tool({}, { effect: 'irreversible' }),
  emailUnasked: tool(brief, { effect: 'irreversible', approval: false }),
  emailIfApproved: tool(brief, { effect: 'irreversible', approval: true }),
  emailIfApprovedSoon: tool(brief, { effect: 'irreversible', approval: true, approvalExpiry: 500 }),
  payout: tool(brief, { effect: 'irreversible', hold: false }),
  note: tool({ idempotent: true }, { effect: 'keep' }),
  search: defineTool({
    description: 'A test read.',
    input,
    effect: 'read',
    retry,
    execute: ({ name }, call) => targetOf(call.taskId).handle(`read ${name}`, call, () => ({ found: name })),
  }),
};
