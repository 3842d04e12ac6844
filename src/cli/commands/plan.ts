import type { Plan, PlannedCall } from '../../client/plan.js';
import { asJsonText } from '../../core/readable.js';
import { stepLabel } from '../../core/text.js';
import { EXIT } from '../exit-codes.js';
import { brief, indented, print, printJson } from '../output.js';

const EXIT_OF = { would_commit: EXIT.ok, would_roll_back: EXIT.rolledBack, incomplete: EXIT.failed };

export async function printPlan(plan: Plan, json: boolean): Promise<number> {
  await (json ? printJson(plan) : print(...linesOf(plan)));
  return EXIT_OF[plan.status];
}

function linesOf(plan: Plan): string[] {
  const ending =
    plan.status === 'would_commit'
      ? `It would commit${plan.output === undefined ? '.' : `, with: ${brief(plan.output, 2000)}`}`
      : `${plan.status === 'incomplete' ? 'The plan is incomplete' : 'It would roll back'}: ${plan.reason.message}`;
  return [
    `A dry run${plan.variant ? ` of the variant ${plan.variant}` : ''}: nothing was written.`,
    plan.writes.length > 0 ? 'It would send, in this order:' : 'It would send nothing.',
    ...indented(plan.writes.map(describe)),
    `Could not be undone${plan.status === 'incomplete' ? ', as far as it got' : ''}: ${plan.permanent.map(stepLabel).join('; ') || 'nothing'}.`,
    ending,
  ];
}

function describe({ needs, undone, input, before, ...call }: PlannedCall): string {
  const remarks = [
    before !== undefined && `over ${brief(before, 200)}`,
    ...needs.map((need) => `after ${need}`),
    undone && 'and then undone',
  ];
  return [`${stepLabel(call)}: ${asJsonText(input)}`, ...remarks.filter(Boolean)].join(', ');
}
