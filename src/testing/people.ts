import { inWords } from '../core/text.js';
import type { Entry } from '../core/entries.js';
import { isEscalation, type Action, type Question } from '../core/questions.js';
import { decode, encode, isLost } from '../core/values.js';
import { attemptName, FAULTS_AT, type Strike } from './faults.js';
import { landed, type Exchange, type World } from './world.js';

export interface Ruling {
  action: Action;
  /** With `applied` or `done`: what `execute` returned. */
  output?: unknown;
}

/** Answers a question, or leaves it open by returning nothing. `usual` is what the built-in operator would say. */
export type Operator = (
  question: Question,
  usual: Ruling | undefined,
) => Ruling | undefined | PromiseLike<Ruling | undefined>;

const REACTION_TIME = 60_000;

/** The user and the operator. They hear only of what is durable, and the operator knows what reached the tools. */
export class People {
  readonly questions: Question[] = [];
  readonly replies: string[] = [];
  needlessEscalation?: string;
  private sent = 0;
  /** For each thing that was retried, how many faults had struck by then. */
  private readonly retried = new Map<string, number>();

  constructor(
    private readonly world: World,
    private readonly operator: Operator = (_, usual) => usual,
  ) {}

  sendNextMessage(): void {
    const text = this.world.scenario.messages?.[this.sent];
    if (text !== undefined) this.world.signal({ letter: { id: `message ${++this.sent}`, text } });
  }

  see(entry: Entry): void {
    if (entry.type === 'asked') this.consider(entry.question);
    if (entry.type === 'said' && this.world.scenario.messages) this.replies.push(entry.said.text);
    if (entry.type === 'ended' || (entry.type === 'said' && entry.said.kind === 'question')) this.sendNextMessage();
  }

  private consider(question: Question): void {
    const { world } = this;
    const { timeline, faults } = world;
    this.questions.push(question);
    this.needlessEscalation ??= this.toolsOwnFault(question);
    const subject = faults.nameOf({ tool: question.tool, key: keyOf(question) });
    const about = `${inWords(question.kind)} of ${subject}`;
    const name = attemptName(about, faults.ordinalOf(about, question.id));
    const { kind, cancel }: Strike = isEscalation(question)
      ? { cancel: false }
      : faults.at({ name, subject, kinds: FAULTS_AT.approval, retry: name !== about });

    if (cancel) world.signal({ cancel: true });
    if (kind === 'crash before') timeline.after(0, () => world.crash());
    const timeLeft = (question.expiresAt ?? Infinity) - timeline.now;
    timeline.after(Math.min(REACTION_TIME, Math.floor(timeLeft / 2)), async () => {
      if (isEscalation(question)) faults.outages.clear();
      const denial: Ruling = { action: question.kind === 'approval' ? 'deny' : 'decline' };
      const usual = kind === 'ignored' ? undefined : kind === 'denied' ? denial : this.usualRuling(question);
      const ruling = await this.operator(question, usual);
      await world.note(`${name}: ${ruling ? `a person answers ${ruling.action}` : 'nobody answers'}`);
      if (!ruling) return;
      if (!question.actions.includes(ruling.action)) {
        throw new TypeError(
          `The operator answered ${ruling.action}, and ${name} takes: ${question.actions.join(', ')}.`,
        );
      }
      const { action, output } = ruling;
      const by = 'the simulated operator';
      world.signal({ decision: { id: question.id, action, output: encode(output), by, reason: 'a simulation' } });
    });
  }

  private usualRuling(question: Question): Ruling | undefined {
    const landing = this.exchangesOf(question).find(landed)?.answer;
    switch (question.kind) {
      case 'approval':
        return { action: 'approve' };
      case 'confirmation':
        return { action: 'confirm' };
      case 'unknown_outcome': {
        if (landing?.kind !== 'returned') return { action: 'not_applied' };
        return { action: 'applied', output: decode(isLost(landing.output) ? landing.output.kept : landing.output) };
      }
      case 'compensation_failed':
      case 'record_changed':
        return landing ? { action: 'done' } : this.worthRetrying(question) ? { action: 'retry' } : undefined;
      case 'past_no_return':
        return { action: question.actions.includes('retry') && this.worthRetrying(question) ? 'retry' : 'rollback' };
      case 'handover':
      case 'reset':
      case 'interrupted':
        return { action: 'rollback' };
      case 'resource_locked':
        return { action: 'retry' };
      case 'tool_missing':
        return { action: 'not_applied' };
    }
  }

  private exchangesOf(question: Question): Exchange[] {
    const undoing = question.kind === 'compensation_failed' || question.kind === 'record_changed';
    return this.world.exchanges.filter(({ request }) => request.key === keyOf(question) && !request.undo === !undoing);
  }

  /** A tool that claims a way of settling has to settle a call that landed, and a look-up must not simply throw. */
  private toolsOwnFault(question: Question): string | undefined {
    const exchanges = this.exchangesOf(question);
    const { request, answer } = exchanges.at(-1) ?? {};
    if (!['unknown_outcome', 'compensation_failed'].includes(question.kind) || !answer || !('problem' in answer))
      return undefined;
    if (!exchanges.some(landed) && !(request?.lookUp && answer.kind === 'unknown')) return undefined;
    const what = request?.lookUp
      ? 'its `reconcile` gave no answer'
      : 'it failed when it was sent again after it had landed';
    return `${question.tool} needs an operator only because ${what}: ${answer.problem.message}`;
  }

  /** Not if the last retry failed with no fault to blame. */
  private worthRetrying(question: Question): boolean {
    const { length } = this.world.faults.struck;
    const before = this.retried.get(keyOf(question));
    this.retried.set(keyOf(question), length);
    return before !== length;
  }
}

const keyOf = ({ id }: Question) => id.slice(0, id.lastIndexOf('.'));
