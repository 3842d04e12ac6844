import { attempt } from '../activities/attempt.js';
import { answerForThrown, Rejected, Unavailable } from '../activities/errors.js';
import type { Answer } from '../core/entries.js';
import type { AttemptRequest } from '../core/ports.js';
import { readable } from '../core/readable.js';
import { clip } from '../core/text.js';
import { FAULTS_AT } from './faults.js';
import { chance } from './timeline.js';
import type { World } from './world.js';

const LONGEST_TRIP = 25;

/** Carries an attempt to the real tool and its answer back, over a network and a worker that fail as scheduled. */
export function startAttempt(world: World, request: AttemptRequest, reply: (answer: Answer) => unknown): void {
  const { timeline, faults, crashes, scenario } = world;
  const policy = scenario.host.registry.toolsOf(request.agent).get(request.tool)?.policy;
  const settling = request.undo ? policy?.compensation : policy?.forward;
  const safe = settling?.repeatable || settling?.keyRetention !== undefined;
  const sort = request.lookUp ? 'lookUp' : policy?.effect === 'read' ? 'read' : safe ? 'safeWrite' : 'write';
  const subject = faults.nameOf(request);
  const operation = `${request.lookUp ? 'look up ' : ''}${request.undo ? 'undo ' : ''}${subject}`;
  const { name, kind, cancel } = faults.atAttempt(operation, { subject, kinds: FAULTS_AT[sort] });

  const sentAt = timeline.now;
  const limitAt = sentAt + request.timeout;
  const usual = Math.min(request.timeout / 4, LONGEST_TRIP * (1 + chance(faults.seed, name)));
  const trip = Math.floor(kind === 'slow' ? request.timeout * 0.45 : usual);

  const failure = (error: Error) => answerForThrown(error, limitAt);
  const timeOut = () => timeline.at(limitAt, () => reply(failure(new Error('No answer came within its time limit.'))));
  // Whatever a worker had in flight dies with it, though a request that has left it still arrives.
  const answer = (given: Answer) => timeline.after(trip, () => (world.crashes === crashes ? reply(given) : timeOut()));
  const reach = async (deliveries = 1) => {
    const setting = { taskId: scenario.id, limitAt, now: sentAt };
    const answers = await Promise.all(
      Array.from({ length: deliveries }, () => attempt(scenario.host, request, setting)),
    );
    const real = answers.find((each) => each.kind === 'returned') ?? (answers[0] as Answer);
    world.exchanges.push({ request, answer: real });
    await world.note(`${name}: ${kind ? `${kind}; it ` : ''}${describe(real)}`, request.tool);
    return real;
  };
  const miss = async () => {
    world.exchanges.push({ request });
    await world.note(`${name}: ${kind}`);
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
        return answer(failure(new Error('The connection dropped (an injected fault).')));
      case 'landed late':
        await world.note(`${name}: held up on its way`);
        timeline.at(limitAt + (settling?.settlingTime ?? 0) - 1, () => reach());
        return timeOut();
      case 'crash after':
        answer(await reach());
        return world.crash();
      default:
        return answer(await reach(kind === 'delivered twice' ? 2 : 1));
    }
  });
}

function describe(answer: Answer): string {
  if (answer.kind === 'absent') return 'found nothing';
  if (answer.kind !== 'returned') return `threw ${JSON.stringify(clip(answer.problem.message, 200))}`;
  return answer.output === undefined ? 'returned' : `returned ${clip(JSON.stringify(readable(answer.output)), 100)}`;
}
