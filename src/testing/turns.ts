import { think } from '../activities/think.js';
import type { ThinkRequest, Thought } from '../core/ports.js';
import { qualified } from '../core/scope.js';
import type { Message } from '../core/transcript.js';
import { FAULTS_AT } from './faults.js';
import { scriptedModel, type ScriptedCall } from './scripted-model.js';
import type { World } from './world.js';

const USUAL = 200;

/** Longer than a workflow task stays open. */
const SLOW = 20_000;

const REPEAT_ID = 'injected_repeat_';

const isRepeat = (message: Message) => message.role === 'assistant' && message.results?.[0]?.id.startsWith(REPEAT_ID);

/** Calls the scenario's model, which fails or repeats itself as scheduled. */
export class Turns {
  constructor(private readonly world: World) {}

  start(request: ThinkRequest, reply: (thought: Thought) => unknown): void {
    const { world } = this;
    const { faults, timeline } = world;
    const subject = `turn ${faults.ordinalOf('a turn', `${request.began.origin.ordinal} ${request.within?.step} ${request.turn}`)}`;
    const writes = this.latestWrites(request);
    const kinds = writes.length > 0 ? FAULTS_AT.turnAfterWrite : FAULTS_AT.turn;
    const { name, kind, cancel } = faults.atAttempt(subject, { subject, kinds });

    if (cancel) world.signal({ cancel: true });
    timeline.after(kind === 'slow' ? SLOW : USUAL, async () => {
      const thought = await (kind === 'refused' || kind === 'unavailable' || kind === 'outage'
        ? { failure: 'The model call failed (an injected fault).', retryable: kind !== 'refused' }
        : this.ask(request, kind === 'repeats' ? writes : undefined));
      const said = 'reply' in thought ? thought.reply.calls.map((call) => call.name).join(', ') : undefined;
      const what = 'reply' in thought ? `the model ${said ? `called ${said}` : 'replied'}` : thought.failure;
      await world.note(`${name}: ${kind ? `${kind}; ` : ''}${what}`);
      if (kind === 'crash after') world.crash();
      await reply(thought);
    });
  }

  private async ask(request: ThinkRequest, repeated?: ScriptedCall[]): Promise<Thought> {
    const { scenario, repeats } = this.world;
    if (!repeated) {
      // A script goes by its turns, and must not lose its place for one that was forced on it.
      return think(scenario.host, { ...request, transcript: request.transcript.filter((each) => !isRepeat(each)) });
    }
    const thought = await think({ ...scenario.host, modelFor: () => scriptedModel(() => repeated) }, request);
    for (const { key } of 'entries' in thought ? thought.entries : []) repeats.add(key);
    return thought;
  }

  /** The calls other than reads that went through in the turn just before. */
  private latestWrites({ transcript, began, within }: ThinkRequest): ScriptedCall[] {
    const latest = transcript.at(-1);
    if (latest?.role !== 'assistant' || isRepeat(latest)) return [];
    const tools = this.world.scenario.host.registry.toolsOf(began.name);
    return (latest.content as { toolCallId?: string; input?: unknown }[]).flatMap(({ toolCallId, input }) => {
      const result = latest.results?.find(({ id }) => id === toolCallId);
      const effect = result && tools.get(qualified(within, result.name))?.policy.effect;
      if (!effect || effect === 'read' || result.shown.status === 'error') return [];
      return [{ tool: result.name, args: input, id: REPEAT_ID + result.id }];
    });
  }
}
