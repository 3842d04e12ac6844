import type { Called } from '../core/entries.js';
import { stepKey } from '../core/keys.js';
import type { Position } from '../core/ports.js';
import { clip } from '../core/text.js';
import type { Encoded } from '../core/values.js';
import type { Log } from './log.js';
import type { Registry } from './registry.js';
import { validate } from './validate.js';

export interface Host {
  registry: Registry;
  log: Log;
}

/** Makes a call into a step: numbered, validated and keyed. A call that cannot be made is a step with a problem. */
export async function prepare(host: Host, position: Position, toolName: string, args: () => unknown): Promise<Called> {
  const { began, nextStep: step, known } = position;
  const tools = host.registry.toolsOf(began.agent ? began.name : undefined);
  const tool = tools.get(toolName);
  const name = clip(toolName, 64);

  const called = (input: Encoded, message?: string): Called => {
    const problem = message === undefined ? undefined : ({ kind: 'invalid', message: clip(message) } as const);
    if (problem) host.log.warn({ task: began.origin.workflowId, step, tool: name, error: problem }, 'call refused');
    const policy = known.includes(name) ? undefined : tool?.policy;
    return { type: 'called', step, tool: name, key: stepKey(began.origin, step, name, input), input, policy, problem };
  };

  if (!tool)
    return called(undefined, `There is no such tool. The tools are: ${[...tools.keys()].join(', ') || 'none'}.`);
  const input = await validate(tool.input, args);
  return input.error === undefined ? called(input.value) : called(undefined, `Invalid arguments: ${input.error}.`);
}
