import type { Outcome } from '../outcome.js';
import { asText } from '../readable.js';
import { runTask } from '../run.js';
import type { Step } from '../step.js';
import { stepLabel } from '../text.js';
import type { Encoded } from '../values.js';
import { closeEntities } from './entities.js';
import { runAgent } from './loop.js';
import { addOnce, newRequestMemory } from './memory.js';
import { rememberWrites } from './repeats.js';
import { tellModel, type WorkingAgent } from './working-agent.js';
import { announceWaits } from './waits.js';
import { describeWrite, standingWrites } from './writes.js';

const STEPS_LISTED = 50;

/** Runs one request of an agent's as a task. Its reply is recorded only together with its outcome. */
export async function serveRequest(agent: WorkingAgent): Promise<Outcome<Encoded>> {
  const { task, ports, desk, plan } = agent;
  desk.serve(task, plan.fallbacks);
  const announcing = announceWaits(agent);
  const outcome = await runTask(task, () => runAgent(agent));
  await announcing;

  const reply =
    outcome.status === 'committed'
      ? desk.say('final', asText(outcome.output))
      : desk.say(outcome.reason.kind === 'handover' ? 'handover' : outcome.status);
  if (desk.conversation) closeRequest(agent, outcome);
  if (plan.onOutcome) await ports.report({ began: task.ledger.began, outcome, reply });
  return outcome;
}

/** Leaves the memory true for the next request, whose steps are numbered afresh. */
function closeRequest(agent: WorkingAgent, outcome: Outcome): void {
  const { task, memory } = agent;
  const standing = standingWrites(task.ledger);
  if (outcome.status !== 'committed') {
    // If the provider refused something in this request's turns, it would refuse every later prompt too.
    const first = memory.transcript.findIndex((message) => message.role === 'user' && message.open);
    if (outcome.reason.code === 'provider_refused' && first >= 0) memory.transcript.splice(first);

    const list = (steps: Step[], describe: (step: Step) => string) =>
      steps.slice(-STEPS_LISTED).map(describe).join('; ') || 'none';
    const undone = task.ledger.steps.filter(({ state }) => state === 'undone');
    const fate = `Writes undone: ${list(undone, stepLabel)}. Writes that stand: ${list(standing, describeWrite)}.`;
    tellModel(
      agent,
      `The last request ended without a commit. ${fate} Nothing else was sent. ${outcome.reason.message}`,
    );
  }
  for (const step of standing) addOnce(memory.succeeded, step.tool);
  rememberWrites(memory, standing);
  closeEntities(memory, outcome.status === 'committed');
  for (const message of memory.transcript) if (message.role === 'user') delete message.open;
  memory.request = newRequestMemory();
}
