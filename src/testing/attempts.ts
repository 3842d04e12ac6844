import { attempt } from '../activities/attempt.js';
import { answerForThrown, Rejected, Unavailable } from '../activities/errors.js';
import { attemptName } from '../core/attempt-request.js';
import type { Answer } from '../core/entries.js';
import type { AttemptRequest } from '../core/ports.js';
import { readable } from '../core/readable.js';
import { clip } from '../core/text.js';
import { FAULTS_AT } from './faults.js';
import { withFetchFilter } from './fetches.js';
import { chance } from './timeline.js';
import type { World } from './world.js';

const USUAL_TRIP = 25;

/** Carries an attempt to the real tool and its answer back, over a network and a worker that fail as scheduled. */
export function startAttempt(world: World, request: AttemptRequest, reply: (answer: Answer) => unknown): void {
  const { timeline, faults, crashes, scenario, exchanges } = world;
  const { name, kind, cancel, step, settlingTime, firstSentAt } = strikeAt(world, request);
  const sentAt = timeline.now;
  const limitAt = sentAt + request.timeout;
  const usual = Math.min(request.timeout / 4, USUAL_TRIP * (1 + chance(faults.seed, name)));
  const trip = Math.floor(kind === 'slow' ? request.timeout * 0.45 : usual);

  const failure = (error: Error) => answerForThrown(error, limitAt);
  const timeOut = () => timeline.at(limitAt, () => reply(failure(new Error('No answer came within its time limit.'))));
  // Whatever a worker had in flight dies with it, though a request that has left it still arrives.
  const answer = (given: Answer) => timeline.after(trip, () => (world.crashes === crashes ? reply(given) : timeOut()));
  const runTool = (mayFetch: (request: string) => boolean) =>
    withFetchFilter(mayFetch, () =>
      attempt(scenario.host, { ...request, inDoubtSince: request.lookUp && firstSentAt }, { limitAt, now: sentAt }),
    );

  const fetched: string[] = [];
  const reach = async (deliveries = 1) => {
    const mayFetch = (sent: string) => fetched.push(sent) > 0 && kind !== 'fetch fails';
    const answers = await Promise.all(Array.from({ length: deliveries }, () => runTool(mayFetch)));
    if (fetched.length > 0) faults.fetching.add(name);
    for (const each of request.capture ? [] : answers)
      exchanges.push({ request, answer: kind === 'fetch fails' && fetched.length > 0 ? undefined : each });
    const what = [...new Set(answers.map((each) => describe(request, each)))].join(' and ');
    await world.note(`${name}: ${kind ? `${kind}; it ` : ''}${what}`, step);
    // Either answer may be the one that gets back, so it is the worse.
    return answers.find((each) => each.kind !== 'returned') ?? (answers.at(-1) as Answer);
  };
  const miss = async () => {
    if (!request.capture) exchanges.push({ request });
    await world.note(`${name}: ${kind}`);
  };
  /** The write has landed. What the tool makes of the dropped connection shows when it runs again and sends nothing. */
  const dropConnection = async () => {
    if (fetched.length === 0 || request.lookUp)
      return failure(new Error('The connection dropped (an injected fault).'));
    const reaction = await runTool((sent) => sent !== fetched.at(-1) && fetched.includes(sent));
    await world.note(`${name}: on the dropped connection, it ${describe(request, reaction)}`);
    return reaction;
  };

  if (cancel) world.signal({ cancel: true });
  timeline.after(trip, async () => {
    switch (kind) {
      case 'refused':
        await miss();
        return answer(failure(new Rejected('The target said no (an injected fault).')));
      case 'unavailable':
      case 'outage':
        await miss();
        return answer(failure(new Unavailable('The target is down (an injected fault).')));
      case 'request lost':
      case 'crash before':
        await miss();
        if (kind === 'crash before') world.crash();
        return timeOut();
      case 'reply lost':
        await reach();
        return answer(await dropConnection());
      case 'landed late':
        await world.note(`${name}: held up on its way`);
        timeline.at(limitAt + settlingTime - 1, () => reach());
        return timeOut();
      case 'crash after':
        answer(await reach());
        return world.crash();
      default:
        return answer(await reach(kind === 'delivered twice' ? 2 : 1));
    }
  });
}

function strikeAt({ faults, scenario, firstSent }: World, request: AttemptRequest) {
  const policy = scenario.host.registry.toolsOf(request.agent).get(request.tool)?.policy;
  const settling = request.undo ? policy?.compensation : policy?.forward;
  const safe = settling?.repeatable || settling?.keyRetention !== undefined;
  const sort = request.lookUp
    ? 'lookUp'
    : policy?.effect === 'read' || request.capture
      ? 'read'
      : safe
        ? 'safeWrite'
        : 'write';
  const subject = faults.nameOf(request);
  const call = attemptName({ ...request, lookUp: undefined }, subject);
  const operation = attemptName(request, subject);
  const beforeLookUp = sort === 'safeWrite' && settling?.reconcile;
  if (!firstSent.has(call)) firstSent.set(call, Date.now());
  return {
    ...faults.atAttempt(operation, { subject, kinds: FAULTS_AT[sort], beforeLookUp }),
    step: operation === subject ? subject : undefined,
    settlingTime: settling?.settlingTime ?? 0,
    firstSentAt: firstSent.get(call),
  };
}

function describe({ lookUp }: AttemptRequest, answer: Answer): string {
  if (answer.kind === 'absent') return 'found nothing';
  if (answer.kind === 'captured') return `read ${clip(JSON.stringify(readable(answer.state)), 100)}`;
  if (answer.kind !== 'returned') {
    const error = { rejected: 'Rejected ', unavailable: 'Unavailable ' }[answer.problem.kind as string] ?? '';
    return `threw ${error}${JSON.stringify(clip(answer.problem.message, 200))}`;
  }
  const output = answer.output === undefined ? '' : ` ${clip(JSON.stringify(readable(answer.output)), 100)}`;
  return lookUp ? `found it${output && `:${output}`}` : `returned${output}`;
}
