import type { Decision, OpenQuestion, TaskStatus } from 'backstitch/client';
import type { Stage } from './stage.js';

const namespace = process.env.TEMPORAL_NAMESPACE || 'default';

/** Text from a model or a service must not be able to steer the terminal. */
const plain = (text: string) => text.replace(/\p{Cc}/gu, ' ');

const forShell = (word: string) => (/^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`);

export function printLink({ temporal }: Stage, id: string): void {
  console.log(`  ${temporal.uiUrl}/namespaces/${namespace}/workflows/${id}`);
}

export function printLedger({ state, steps, outcome, reason }: TaskStatus<string>): void {
  const detail = outcome?.status === 'committed' ? outcome.output : reason?.message;
  console.log(plain(`  Ledger: ${state}. ${detail ?? ''}`));
  const rows = steps.map(({ step, tool, effect, state, attempts }) => [step, { tool, effect, state, attempts }]);
  console.table(Object.fromEntries(rows));
}

export function printServices({ services }: Stage, trip: string): void {
  console.log('  What the services hold:');
  for (const [service, items] of Object.entries(services.items)) {
    const held = items.filter((item) => item.trip === trip).map(({ id, what, state }) => `${id} (${what}) ${state}`);
    console.log(plain(`    ${service.padEnd(8)} ${held.join(', ') || 'nothing'}`));
  }
}

export function printQuestion({ temporal }: Stage, id: string, question: OpenQuestion, decision: Decision): void {
  const signal = JSON.stringify(decision);
  const place = ['--address', temporal.address, '--namespace', namespace, '--workflow-id', id];
  const command = [temporal.binary, 'workflow', 'signal', ...place, '--name', 'manualIntervention', '--input', signal];
  console.log(plain(`  ${question.message}`));
  console.log(plain(`  Arguments: ${JSON.stringify(question.input)}`));
  if (question.problem) console.log(plain(`  Last error: ${question.problem.message}`));
  console.log(`\n  To ${decision.action}, run this:\n\n${command.map(forShell).join(' ')}\n`);
  console.log(
    `  Or, in the Web UI, choose More Actions > Send a Signal, and send manualIntervention with:\n\n${signal}\n`,
  );
}
