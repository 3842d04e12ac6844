import { z } from 'zod';
import { REPEAT } from '../core/agent/repeats.js';
import { canonical } from '../core/readable.js';
import { messageOf } from '../core/text.js';
import { encode } from '../core/values.js';
import type { StepView } from '../core/view.js';
import { chatLog, type Beat } from './chat-log.js';
import { loggedAgent, nameInAgent, type LoggedSetting } from './logged-agent.js';
import { Player } from './player.js';
import type { Simulation } from './run.js';
import { simulate } from './simulate.js';

/** An object with `messages`, or only the list of them. */
export const loggedConversation = z.preprocess(
  (given) => (Array.isArray(given) ? { messages: given } : given),
  z.object({ id: z.union([z.string(), z.number()]).nullish(), messages: chatLog }),
);

export const FINDINGS = [
  'repeat',
  'invalid',
  'mended',
  'loop',
  'trip',
  'failed_write',
  'replaced_write',
  'no_result',
  'crash',
] as const;

/** Something that the engine caught in a logged conversation. */
export interface Caught {
  conversation: string;
  /** Of the log, from 1. */
  message: number;
  kind: (typeof FINDINGS)[number];
  tool?: string;
  text: string;
}

/** Plays logged conversations through the engine, in memory. */
export async function* replay(
  conversations: Iterable<{ id: string; messages: Beat[] }>,
  setting: LoggedSetting,
): AsyncGenerator<Caught> {
  let player = new Player([], nameInAgent);
  const agent = loggedAgent(setting, () => player);
  const play = () => simulate({ agent, messages: player.messages });
  // A mistake in the tools is not a crash of each conversation.
  await play().catch((cause: unknown) => {
    throw new Error(`The tools cannot be used. ${messageOf(cause)}`, { cause });
  });

  for (const { id: conversation, messages } of conversations) {
    player = new Player(messages, nameInAgent);
    const caught = await play().then(
      (run) => findingsIn(run, player, setting),
      (error: unknown) => [{ message: player.at, kind: 'crash', text: messageOf(error) } as const],
    );
    yield* caught.map((finding) => ({ conversation, ...finding }));
  }
}

type Finding = Omit<Caught, 'conversation'>;

function findingsIn({ steps, outcomes: [outcome] }: Simulation, player: Player, { isError }: LoggedSetting): Finding[] {
  const resultOf = ({ step }: StepView) => player.steps.get(step)?.result;
  const wasAccepted = (step: StepView) => resultOf(step) !== undefined && !isError(resultOf(step) ?? '');
  const about = ({ step }: StepView, kind: Finding['kind'], text: string): Finding => {
    const { at = 0, tool } = player.steps.get(step) ?? {};
    return { message: at, kind, tool, text };
  };
  const findings = steps.flatMap((step) => {
    const { problem, mended } = step;
    if (problem?.code === REPEAT) {
      const first = steps.findLast(
        (each) => each.step < step.step && each.state === 'applied' && callOf(each) === callOf(step),
      );
      const at = first && player.steps.get(first.step)?.at;
      return [
        about(
          step,
          'repeat',
          `It is the same write as in message ${at}. The model would have had to confirm that it means a second one.`,
        ),
      ];
    }
    if (problem?.kind === 'invalid')
      return [
        about(step, 'invalid', problem.message + (wasAccepted(step) ? ' In the log, the target accepted it.' : '')),
      ];
    const unknown = step.effect === 'write' && step.state !== 'unsent' && resultOf(step) === undefined;
    return [
      ...(mended ? [about(step, 'mended', mended.join('; '))] : []),
      ...(unknown
        ? [about(step, 'no_result', 'It may or may not have landed. The task would not have gone on without knowing.')]
        : []),
    ];
  });
  for (const message of player.warnedAt)
    findings.push({ message, kind: 'loop', text: 'The model made the same calls again, with the same results.' });

  const writes = steps.filter(({ effect, state }) => effect === 'write' && state !== 'unsent');
  const latest = new Map(writes.map((step) => [step.tool, step]));
  const lastOfEach = new Map(writes.map((step) => [callOf(step), step]));
  for (const step of player.objected ? lastOfEach.values() : []) {
    if (step.state !== 'failed' || wasAccepted(step)) continue;
    // The engine would ask the model whether the later call made up for it, and a log cannot answer.
    const last = latest.get(step.tool) as StepView;
    if (last === step)
      findings.push(about(step, 'failed_write', `The run ended with this write not made: ${step.problem?.message}`));
    else if (step.problem?.kind !== 'invalid')
      findings.push(
        about(
          step,
          'replaced_write',
          `It failed, and the tool was called again only with other arguments: ${step.problem?.message}`,
        ),
      );
  }
  if (outcome?.status !== 'committed') {
    const { kind, message = 'It never ended.' } = outcome?.reason ?? {};
    findings.push({ message: player.at, kind: kind === 'limit' ? 'trip' : 'crash', text: message });
  }
  return findings.sort((a, b) => a.message - b.message);
}

const callOf = ({ tool, input }: StepView) => tool + canonical(encode(input));
