import { z } from 'zod';
import { REPEAT } from '../core/agent/repeats.js';
import { messageOf } from '../core/text.js';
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

export const FINDINGS = ['repeat', 'invalid', 'mended', 'loop', 'trip', 'failed_write', 'crash'] as const;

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
  await play();

  for (const { id: conversation, messages } of conversations) {
    player = new Player(messages, nameInAgent);
    const caught = await play().then(
      (run) => findingsIn(run, player),
      (error: unknown) => [{ message: player.at, kind: 'crash', text: messageOf(error) } as const],
    );
    yield* caught.map((finding) => ({ conversation, ...finding }));
  }
}

type Finding = Omit<Caught, 'conversation'>;

function findingsIn({ steps, outcomes: [outcome] }: Simulation, player: Player): Finding[] {
  const about = ({ step }: StepView, kind: Finding['kind'], text: string): Finding => {
    const { at = 0, tool } = player.steps.get(step) ?? {};
    return { message: at, kind, tool, text };
  };
  const findings = steps.flatMap((step) => {
    const { problem, mended } = step;
    if (problem?.code === REPEAT)
      return [about(step, 'repeat', 'The same write had been made already, and still stood.')];
    if (problem?.kind === 'invalid') return [about(step, 'invalid', problem.message)];
    return mended ? [about(step, 'mended', mended.join('; '))] : [];
  });
  for (const message of player.warnedAt)
    findings.push({ message, kind: 'loop', text: 'The model made the same calls again, with the same results.' });

  for (const step of player.objected ? neverMadeGood(steps) : []) {
    findings.push(about(step, 'failed_write', `The run ended with this write not made: ${step.problem?.message}`));
  }
  if (outcome?.status !== 'committed') {
    const { kind, message = 'It never ended.' } = outcome?.reason ?? {};
    findings.push({ message: player.at, kind: kind === 'limit' ? 'trip' : 'crash', text: message });
  }
  return findings.sort((a, b) => a.message - b.message);
}

/** The engine asks the model about any failed write. A log cannot answer, so a later success of the tool is taken as a fix. */
function neverMadeGood(steps: StepView[]): StepView[] {
  const latest = new Map(
    steps.filter(({ effect, state }) => effect === 'write' && state !== 'unsent').map((step) => [step.tool, step]),
  );
  return [...latest.values()].filter(({ state }) => state === 'failed');
}
