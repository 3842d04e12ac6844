import { LIMITS } from '../limits.js';
import type { Ports } from '../ports.js';
import { objectionTo, type Decision } from '../questions.js';
import type { Task } from '../task.js';
import { clip } from '../text.js';
import type { Letter, Said } from '../transcript.js';
import { sizeOf } from '../values.js';
import { keepLast } from './memory.js';
import { DEFAULT_FALLBACKS, type Fallbacks } from './plan.js';

const NOTICES_KEPT = 20;

export interface DeskState {
  /** Messages that the model has yet to see. */
  inbox: Letter[];
  /** The ids of messages whose senders are waiting for a reply. */
  waiting: string[];
  seen: string[];
  /** What the engine has to tell the model at its next turn. */
  notices: string[];
}

/** Where an agent meets its user. Each message is taken once and gets one reply, whatever becomes of its task. */
export class Desk {
  private task?: Task;
  private fallbacks = DEFAULT_FALLBACKS;

  constructor(
    /** Those of the latest task, so that a reply is recorded in order with that task's entries. */
    private ports: Ports,
    readonly conversation: boolean,
    readonly state: DeskState = { inbox: [], waiting: [], seen: [], notices: [] },
  ) {}

  get hasMail(): boolean {
    return this.state.inbox.length > 0;
  }

  get hasSenders(): boolean {
    return this.state.waiting.length > 0;
  }

  serve(task: Task, fallbacks: Partial<Fallbacks> = {}): void {
    this.task = task;
    this.ports = task.ports;
    this.fallbacks = { ...DEFAULT_FALLBACKS, ...fallbacks };
    if (this.conversation) task.inbox = this;
  }

  receive(letter: Letter): void {
    const { inbox, waiting, seen } = this.state;
    if (seen.includes(letter.id)) return;
    seen.push(letter.id);
    keepLast(seen, LIMITS.messageIds);

    const full = inbox.length >= LIMITS.inboxMessages || sizeOf([inbox, letter]) > LIMITS.inboxBytes;
    const refusal = letter.confirm ? this.confirm(letter.confirm) : full ? this.fallbacks.refused : undefined;
    if (refusal) return this.refuse([letter], refusal);
    waiting.push(letter.id);
    if (!letter.confirm) inbox.push(letter);
  }

  leaveNotice(text: string): void {
    this.state.notices.push(clip(text));
    keepLast(this.state.notices, NOTICES_KEPT);
  }

  refuseInbox(): void {
    this.refuse(this.state.inbox.splice(0), this.fallbacks.refused);
  }

  private refuse(letters: Letter[], text: string): void {
    this.record({ kind: 'refused', text, answers: letters.map(({ id }) => id) });
    this.ports.publish();
  }

  /** Empties the inbox. */
  hear(): Letter[] {
    const letters = this.state.inbox.splice(0);
    for (const letter of letters) this.ports.record({ type: 'heard', letter });
    // Or history would show the reads that they lead to before them.
    if (letters.length > 0) this.ports.publish();
    return letters;
  }

  /** Replies to the messages that the model has seen. Those in the inbox go on waiting. */
  say(kind: Said['kind'], text = this.fallbacks[kind as keyof Fallbacks]): string {
    const unheard = new Set(this.state.inbox.map(({ id }) => id));
    this.record({ kind, text, answers: this.state.waiting.filter((id) => !unheard.has(id)) });
    return text;
  }

  /** Replies to every sender who is waiting, heard or not. */
  sayToAll(kind: keyof Fallbacks): string {
    this.record({ kind, text: this.fallbacks[kind], answers: [...this.state.waiting] });
    return this.fallbacks[kind];
  }

  private record(said: Said): void {
    this.state.waiting = this.state.waiting.filter((id) => !said.answers.includes(id));
    this.ports.record({ type: 'said', said });
  }

  /** Returns why not, if the answer cannot be used. It can only ever answer a question that was put to the user. */
  private confirm({ id, confirmed }: NonNullable<Letter['confirm']>): string | undefined {
    const decision: Decision = { id, action: confirmed ? 'confirm' : 'decline', by: 'the user' };
    const ledgers = this.task ? [this.task.ledger] : [];
    if (objectionTo(decision, ledgers, this.ports.now())) return 'That is not waiting for your confirmation.';
    this.task?.decide(decision);
    return undefined;
  }
}
