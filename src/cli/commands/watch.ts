import type { TaskEvent } from '../../client/events.js';
import { clip, inWords, stepLabel } from '../../core/text.js';
import { exitCodeOf } from '../exit-codes.js';
import { brief, print, printJson } from '../output.js';
import type { Session } from '../session.js';

export async function watch({ tasks, json }: Session, id: string, { reveal }: { reveal?: boolean }): Promise<number> {
  for (let workflowId = id; ;) {
    for await (const event of tasks.get(workflowId).watch({ redacted: !reveal })) {
      await (json ? printJson(event) : print(`${event.at.toISOString()}  ${describe(event)}`));
    }
    const status = await tasks.get(id).status({ redacted: !reveal });
    // A late rollback goes on in a workflow of its own.
    if (status.workflowId !== workflowId) workflowId = status.workflowId;
    else {
      if (status.error && !json) await print(status.error);
      return exitCodeOf(status.state);
    }
  }
}

function describe(event: TaskEvent): string {
  switch (event.type) {
    case 'task':
      return `${event.name} ${event.again ? 'is taken over' : 'begins'}`;
    case 'message':
      return `${event.role}: ${clip(event.text, 200)}`;
    case 'reply':
      return `reply: ${clip(event.reply.text, 200)}`;
    case 'step': {
      const { state, problem, input } = event.step;
      return `${stepLabel(event.step)}: ${state}  ${problem?.message ?? brief(input, 80)}`;
    }
    case 'cancel':
      return `${event.by} asked for a cancel`;
    case 'stop':
      return `stopped: ${event.reason.message}`;
    case 'question':
      return `waiting for a person (${inWords(event.question.kind)}, ${event.question.id}): ${event.question.message}`;
    case 'decision':
      return `${event.decision.by} answered ${event.decision.action}`;
    case 'outcome':
      return inWords(event.outcome.status);
  }
}
