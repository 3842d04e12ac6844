import { REPEATING_NOTICE } from '../core/agent/breakers.js';
import { REPEAT } from '../core/agent/repeats.js';
import { wasSkipped } from '../core/agent/results.js';
import { clip } from '../core/text.js';
import type { Beat, LoggedCall } from './chat-log.js';
import type { Scene, ScriptedCall, ScriptedReply } from './scripted-model.js';

/** Well inside the limit of a message. */
const LONGEST_TEXT = 15_000;

const orDots = (text = '') => clip(text.trim(), LONGEST_TEXT) || '…';

type Move = { at: number } & ({ calls: LoggedCall[] } | { question: string } | { final: string });

/**
 * Plays a logged model's part, as one request: each reply but the last is a question to the user. Where the engine holds a
 * call back that the log says was made, it insists, so that the rest of the log still fits.
 */
export class Player {
  /** What the user says: first, and in answer to each question. */
  readonly messages: string[] = [];
  /** By step: the logged call, and its message. */
  readonly steps = new Map<number, LoggedCall & { at: number }>();
  /** The messages after which the engine warned of a loop. */
  readonly warnedAt: number[] = [];
  /** The engine would not take the last reply. */
  objected = false;
  /** The task has ended. */
  over = false;
  /** The message that is being played. */
  at = 0;
  private readonly moves: Move[] = [];
  private played = 0;
  private latest: Move | undefined;
  /** By the reply before, since Temporal may make a model call again. */
  private readonly replies = new Map<string, ScriptedReply>();

  constructor(
    beats: Beat[],
    /** The name under which the agent has a logged tool. */
    private readonly nameOf: (tool: string) => string,
  ) {
    const lastReply = beats.findLastIndex(({ role }) => role === 'assistant');
    let said: Beat | undefined;
    for (const [index, beat] of beats.slice(0, lastReply + 1).entries()) {
      if (beat.role === 'assistant') {
        if (beat.calls.length > 0) this.moves.push({ at: beat.at, calls: beat.calls });
        said = beat.calls.length > 0 ? undefined : beat;
      } else if (beats[index - 1]?.role === 'user') this.messages.push(orDots(`${this.messages.pop()}\n${beat.text}`));
      else {
        if (this.messages.length === 0 && this.moves.length > 0) this.messages.push(orDots());
        if (this.messages.length > 0) this.moves.push({ at: said?.at ?? beat.at, question: orDots(said?.text) });
        this.messages.push(orDots(beat.text));
        said = undefined;
      }
    }
    if (this.messages.length === 0) this.messages.push(orDots());
    this.moves.push({ at: beats[lastReply]?.at ?? 0, final: orDots(said?.text) });
  }

  reply(scene: Scene): ScriptedReply {
    if (this.over) return orDots();
    const before = scene.prompt.findLast(({ role }) => role === 'assistant')?.content;
    const key = JSON.stringify(before ?? null);
    const reply = this.replies.get(key) ?? this.next(scene);
    this.replies.set(key, reply);
    return reply;
  }

  private next({ prompt, results }: Scene): ScriptedReply {
    const { latest } = this;
    const sinceReply = prompt.slice(prompt.findLastIndex(({ role }) => role === 'assistant') + 1);
    if (JSON.stringify(sinceReply.filter(({ role }) => role === 'user')).includes(REPEATING_NOTICE))
      this.warnedAt.push(this.at);
    if (latest && 'final' in latest) {
      this.objected = true;
      return this.numbered([{ tool: 'finish', args: { output: latest.final } }]);
    }

    const seen = latest && 'calls' in latest ? results.slice(-latest.calls.length) : [];
    const heldBack = seen.findIndex((shown) => shown.code === REPEAT || wasSkipped(shown));
    const move =
      latest && 'calls' in latest && heldBack >= 0
        ? { ...latest, calls: latest.calls.slice(heldBack) }
        : (this.moves[this.played++] as Move);
    [this.latest, this.at] = [move, move.at];
    if ('final' in move) return move.final;
    if ('question' in move) return this.numbered([{ tool: 'ask_user', args: { question: move.question } }]);

    for (const call of move.calls) this.steps.set(this.steps.size + 1, { ...call, at: move.at });
    const refused = seen[heldBack];
    const insisting = refused?.code === REPEAT ? [{ tool: 'confirm_repeat', args: { tool: refused.tool } }] : [];
    return this.numbered([...insisting, ...move.calls.map(({ tool, args }) => ({ tool: this.nameOf(tool), args }))]);
  }

  private numbered(calls: ScriptedCall[]): ScriptedCall[] {
    return calls.map((call, index) => ({ ...call, id: `logged_${this.replies.size}_${index}` }));
  }
}
