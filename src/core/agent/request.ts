import type { Outcome } from '../outcome.js';
import { asText } from '../readable.js';
import { runTask } from '../run.js';
import type { Encoded } from '../values.js';
import { closeEntities } from './entities.js';
import { runAgent } from './loop.js';
import { addOnce, newRequestMemory } from './memory.js';
import { rememberWrites } from './repeats.js';
import { notify, type Session } from './session.js';
import { describeWrite, standingWrites } from './writes.js';

/** Runs one request of an agent's as a task. Its reply is recorded only together with its outcome. */
export async function serveRequest(session: Session): Promise<{ outcome: Outcome<Encoded>; reply: string }> {
  const { task, desk, plan } = session;
  desk.serve(task, plan.fallbacks);
  const announcing = desk.announceWaits(task);
  const outcome = await runTask(task, () => runAgent(session));
  await announcing;

  const reply =
    outcome.status === 'committed'
      ? desk.say('final', asText(outcome.output))
      : desk.say(outcome.reason.kind === 'handover' ? 'handover' : outcome.status);
  if (desk.conversation) closeRequest(session, outcome);
  return { outcome, reply };
}

/** Leaves the memory true for the next request, whose steps are numbered afresh. */
function closeRequest(session: Session, outcome: Outcome): void {
  const { task, memory } = session;
  const standing = standingWrites(task.ledger);
  if (outcome.status !== 'committed') {
    const remains = standing.map(describeWrite).join('; ') || 'nothing';
    const text = `That request did not commit, and the user was told so. ${outcome.reason.message}`;
    notify(session, `${text} Its queued calls were not sent, and its writes were undone. What remains: ${remains}.`);
  }
  for (const step of standing) addOnce(memory.succeeded, step.tool);
  rememberWrites(memory, standing);
  closeEntities(memory, outcome.status === 'committed');
  for (const message of memory.transcript) if (message.role === 'user') delete message.open;
  memory.request = newRequestMemory();
}
