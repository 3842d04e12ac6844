// The recorded GPT-4o runs of tau-bench's airline tasks (Sierra, MIT licence), which are not part of this repository.
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { scriptedModel } from 'backstitch/testing';
import { loggedAgent, loggedTool, nameInAgent } from '../../dist/testing/logged-agent.js';
import { Player } from '../../dist/testing/player.js';
import { loggedConversation } from '../../dist/testing/replay.js';
import { cliWith } from '../support/cli.js';
import { useEngine } from '../support/harness.js';
import { abort } from '../support/scripts.js';

const [LOG, TOOLS] = ['conversations.jsonl', 'tools.json'].map((file) => `../shared/data/airline/${file}`);
const WRITES = 'book_reservation,cancel_reservation,send_certificate,update_reservation_*';
const isWrite = (tool) => /^(book|cancel|send|update)_/.test(tool);
const isError = (result) => result.startsWith('Error');

(existsSync(LOG) ? describe : describe.skip)('the airline conversations', () => {
  const engine = useEngine({}, { worker: false });

  test('all go through with no crash and no trip', async () => {
    const { code, lines } = await cliWith({})(
      'replay',
      LOG,
      '--tools',
      TOOLS,
      '--writes',
      WRITES,
      '--error',
      '^Error',
      '--json',
    );
    const totals = { conversations: 100, toolCalls: 572, writes: 121, refusedWrites: 33, crashed: 0, breakerTrips: 0 };
    expect([code, lines().at(-1)]).toMatchObject([0, totals]);
  });

  test('forced to fail at its end on a real server, each has exactly its accepted writes undone, in reverse', async () => {
    const logs = readFileSync(LOG, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const players = new Map(
      logs.map((log) => [log.id, new Player(loggedConversation.parse(log).messages, nameInAgent)]),
    );
    const effects = new Map(logs.map(({ id }) => [id, []]));
    const tools = JSON.parse(readFileSync(TOOLS, 'utf8')).map((tool) => loggedTool.parse(tool));
    const agent = loggedAgent({ tools, isWrite, isError }, ({ log }) => players.get(log));

    for (const [name, tool] of Object.entries(agent.tools).filter(([name]) => isWrite(name))) {
      const { execute } = tool;
      tool.execute = (input, call) => [execute(input, call), effects.get(call.context.log).push(['+', name, input])][0];
      tool.compensate = ({ input }, { context }) => effects.get(context.log).push(['-', name, input]);
    }
    const failingAtTheEnd = (player) => (scene) =>
      typeof player.reply(scene) === 'string' ? abort : player.reply(scene);
    const model = ({ log }) => scriptedModel(failingAtTheEnd(players.get(log)));
    await engine.startWorker({ agents: [{ ...agent, model, onOutcome: undefined }] });

    const queue = players.entries();
    const converse = async () => {
      for (const [log, { messages }] of queue) {
        const id = `${engine.taskQueue}-${log}`;
        const kinds = [];
        for (const [n, text] of messages.entries())
          kinds.push((await engine.tasks.send(agent.name, { id, messageId: `${n}`, text, context: { log } })).kind);
        expect([log, kinds]).toEqual([log, [...Array(messages.length - 1).fill('question'), 'rolled_back']]);
      }
    };
    await Promise.all(Array.from({ length: 8 }, converse));

    // From the log itself. The one call left out has fields that its schema lacks, so the engine does not send it.
    const accepted = ({ id, messages }) =>
      messages.flatMap(({ tool_calls: [{ function: { name, arguments: args } = {} } = {}] = [] }, index) =>
        name && isWrite(name) && !isError(messages[index + 1].content) && `${id} ${index + 1}` !== '5-1 21'
          ? [[name, JSON.parse(args)]]
          : [],
      );
    const due = (writes) => [
      ...writes.map((write) => ['+', ...write]),
      ...writes.toReversed().map((write) => ['-', ...write]),
    ];
    expect(effects).toEqual(new Map(logs.map((log) => [log.id, due(accepted(log))])));
    expect(logs.flatMap(accepted)).toHaveLength(87);
  }, 240_000);
});
