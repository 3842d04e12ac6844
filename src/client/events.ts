import type { Client } from '@temporalio/client';
import type { Entry, Reason } from '../core/entries.js';
import { stepOf, type Ledger } from '../core/ledger.js';
import type { Outcome } from '../core/outcome.js';
import { asText } from '../core/readable.js';
import type { Step } from '../core/step.js';
import type { Said } from '../core/transcript.js';
import type { Json } from '../core/values.js';
import { viewOf, type StepView } from '../core/view.js';
import { RunHistory } from './history.js';
import { describe, firstEventOf, pagesOf, type HistoryEvent } from './pages.js';
import { Presenter, type OpenQuestion, type RecordedDecision, type StatusOptions } from './status.js';

/** Something that an agent says to its user. */
export interface Reply<Output = unknown> extends Said {
  /** For the kind `confirm`: the calls that wait for the user's yes. */
  confirmations: OpenQuestion[];
  /** If the request has ended. */
  outcome?: Outcome<Output>;
}

type Happening<Output> =
  | {
      type: 'task';
      name: string;
      labels: Record<string, string>;
      context: unknown;
      /** Taken over from another run. */ again: boolean;
    }
  | { type: 'cancel'; by: string; reason?: string }
  | { type: 'stop'; reason: Reason }
  | { type: 'message'; role: 'user' | 'assistant'; text: string; messageId?: string }
  | {
      type: 'step';
      step: StepView;
      /** When it returns: what its caller is given. */
      result?: unknown;
      /** Its tool says that it found nothing. */
      empty?: true;
      /** The step whose result it reused. */
      from?: number;
    }
  | { type: 'question'; question: OpenQuestion }
  | { type: 'decision'; decision: RecordedDecision }
  | { type: 'outcome'; outcome: Outcome<Output> }
  | { type: 'reply'; reply: Reply<Output> };

/** Pass an event's `cursor` to `watch` to go on after it. */
export type TaskEvent<Output = unknown> = Happening<Output> & {
  cursor: string;
  /** When Temporal recorded it. */ at: Date;
};

/** One run's history as events. The same history always gives the same ones, which is what makes a cursor. */
export class RunEvents<Output> {
  readonly history: RunHistory;
  private readonly fresh: TaskEvent<Output>[] = [];
  private readonly states = new Map<Step, string>();
  private readonly presenters = new WeakMap<Ledger, Presenter>();
  private count = 0;

  constructor(
    private readonly client: Client,
    id: string,
    /** By default the latest run. */
    private readonly runId?: string,
    private readonly options: StatusOptions = {},
  ) {
    this.history = new RunHistory(client, id, (entry, ledger) => this.onEntry(entry, ledger));
    this.history.onCancel = ({ by, reason }) => {
      for (const ledger of this.history.ledgers.all) reason &&= this.presenters.get(ledger)?.text(reason) ?? reason;
      this.emit({ type: 'cancel', by, reason });
    };
  }

  /** Yields a batch for each page of history. */
  async *pages(options: { follow: boolean; signal?: AbortSignal }): AsyncGenerator<TaskEvent<Output>[]> {
    for await (const page of pagesOf(this.client, this.history.id, { ...options, runId: this.runId })) {
      await this.history.read(page);
      yield this.fresh.splice(0);
    }
  }

  private emit(happening: Happening<Output>): void {
    this.fresh.push({
      ...happening,
      cursor: `${this.runId ?? this.history.runId}:${++this.count}`,
      at: new Date(this.history.time),
    });
  }

  private onEntry(entry: Entry, ledger: Ledger | undefined): void {
    if (!ledger)
      return void (entry.type === 'said' && this.emit({ type: 'reply', reply: { ...entry.said, confirmations: [] } }));
    const shown = this.presenters.get(ledger) ?? new Presenter(ledger, this.options);
    this.presenters.set(ledger, shown);
    const { name, labels = {}, context, agent, origin } = ledger.began;

    if (entry.type === 'resumed' || (entry.type === 'inherited' && entry.last)) {
      for (const step of ledger.steps) this.states.set(step, viewOf(step).state);
    }
    if (entry.type === 'began' || (entry.type === 'inherited' && entry.last)) {
      this.emit({ type: 'task', name, labels, context: shown.value(context), again: entry.type !== 'began' });
    }
    if (entry.type === 'began' && agent && origin.ordinal === 1 && !this.history.start.carried) {
      const { conversation, input } = this.history.start;
      if (!conversation)
        this.emit({
          type: 'message',
          role: 'user',
          text: asText(this.options.redacted ? (shown.value(input) as Json) : input),
        });
      for (const { role, text } of conversation?.history ?? [])
        this.emit({ type: 'message', role, text: shown.text(text) });
    } else if (entry.type === 'heard') {
      this.emit({
        type: 'message',
        role: 'user',
        text: shown.text(entry.letter.text ?? ''),
        messageId: entry.letter.id,
      });
    } else if (entry.type === 'said') this.emit({ type: 'reply', reply: replyOf(entry.said, ledger, shown) });
    else if (entry.type === 'stopped') this.emit({ type: 'stop', reason: shown.reason(entry.reason) });
    else if (entry.type === 'ended') this.emit({ type: 'outcome', outcome: shown.outcome(entry.outcome) });
    else if (entry.type === 'asked') this.emit({ type: 'question', question: shown.question(entry.question) });

    const decided = entry.type === 'decided' ? ledger.decided.get(entry.decision.id) : undefined;
    if (decided) this.emit({ type: 'decision', decision: shown.decision(decided) });
    const number = 'step' in entry ? entry.step : decided?.question.step;
    if (number !== undefined) this.onStep(stepOf(ledger, number), shown, entry);
  }

  private onStep(step: Step, shown: Presenter, entry: Entry): void {
    const { state } = viewOf(step);
    if (state === (this.states.get(step) ?? 'pending')) return;
    this.states.set(step, state);
    const answer = entry.type === 'answered' && entry.answer.kind === 'returned' ? entry.answer : undefined;
    // In this order, since the step may hold a secret that the result repeats.
    const view = shown.step(step);
    const result = shown.value(answer?.notes?.summary ?? answer?.output);
    this.emit({ type: 'step', step: view, result, empty: answer?.notes?.empty, from: step.from });
  }
}

function replyOf<Output>(said: Said, ledger: Ledger, shown: Presenter): Reply<Output> {
  if (said.kind === 'refused') return { ...said, confirmations: [] };
  const open = [...ledger.open.values()].filter(({ kind }) => kind === 'confirmation');
  const outcome = ledger.outcome && shown.outcome<Output>(ledger.outcome);
  return {
    ...said,
    text: shown.text(said.text),
    confirmations: open.map((question) => shown.question(question)),
    outcome,
  };
}

/** A workflow's runs from `runId`, or the latest, back to the first that Temporal still keeps. */
export async function* runsBack(client: Client, id: string, runId?: string): AsyncGenerator<string> {
  let run: string | undefined = runId ?? (await describe(client, id)).runId;
  while (run) {
    const started: HistoryEvent | void = await firstEventOf(client, id, run).catch((error: Error) => {
      if (error.name !== 'TaskNotFound') throw error;
    });
    if (!started) return;
    yield run;
    run = started.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ?? undefined;
  }
}

/** The events after `cursor`, or all that are kept, across continue-as-new. */
export async function* eventsOf<Output>(
  client: Client,
  id: string,
  { cursor, redacted, ...options }: StatusOptions & { cursor?: string; follow: boolean; signal?: AbortSignal },
): AsyncGenerator<TaskEvent<Output>> {
  const [, cursorRun, passed = '0'] = /^([\da-f-]{36}):(\d+)$/.exec(cursor ?? '') ?? [];
  if (cursor !== undefined && !cursorRun) throw new RangeError('That is not a cursor. Pass the `cursor` of an event.');
  let runId = cursorRun;
  if (!runId) for await (const earlier of runsBack(client, id)) runId = earlier;

  for (let skip = Number(passed); runId; skip = 0) {
    const run: RunEvents<Output> = new RunEvents(client, id, runId, { redacted });
    for await (const events of run.pages(options)) for (const event of events) if (skip-- <= 0) yield event;
    runId = run.history.nextRunId;
  }
}
