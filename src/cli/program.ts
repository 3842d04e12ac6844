import { userInfo } from 'node:os';
import { Argument, Command, Option } from 'commander';
import { ESCALATION_ACTIONS } from '../core/questions.js';
import { LISTED_STATES } from '../core/task-state.js';
import * as parse from './arguments.js';
import type * as Commands from './commands/index.js';
import { connectionOptions, setVariables } from './connection-options.js';
import { EXIT_HELP } from './exit-codes.js';

export const program = new Command('backstitch')
  .description("Run, inspect and unstick Backstitch's tasks.")
  .option('--json', 'print JSON, one value to a line')
  .configureHelp({ showGlobalOptions: true })
  .exitOverride()
  .addHelpText('after', `\nStart with:\n  backstitch list --stuck\n  backstitch show trip-42\n\n${EXIT_HELP}`);

for (const option of connectionOptions) program.addOption(option);

type Run = (...args: unknown[]) => Promise<number | void>;

const WITHOUT_A_CLIENT: Record<string, () => Promise<unknown>> = {
  init: async () => (await import('./init.js')).init,
  dev: async () => (await import('./dev.js')).dev,
  eval: async () => (await import('./eval.js')).evaluate,
  replay: async () => (await import('./replay.js')).replayLog,
};

/** A command's code is loaded only when it runs, so that help comes at once. */
function command(usage: string, description: string, examples: string[]) {
  const [name] = usage.split(' ') as [string];
  return program
    .command(usage)
    .description(description)
    .addHelpText(
      'after',
      `\nExamples:\n${examples.map((example) => `  backstitch ${name} ${example}`.trimEnd()).join('\n')}`,
    )
    .action(async function (this: Command) {
      const options = this.optsWithGlobals();
      const args = this.processedArgs as never[];
      setVariables(options);
      const alone = WITHOUT_A_CLIENT[name] as (() => Promise<Run>) | undefined;
      if (alone) return void (process.exitCode = (await (await alone())(...args, options)) ?? 0);
      const [commands, { inSession }] = await Promise.all([import('./commands/index.js'), import('./session.js')]);
      const run = commands[name as keyof typeof Commands] as Run;
      process.exitCode = (await inSession(options, (session) => run(session, ...args, options))) ?? 0;
    });
}

const by = () => new Option('--by <name>', 'who decides').default(userName(), 'your user name');
const reason = () => new Option('--reason <text>', 'why, for the audit trail').argParser(parse.reason);
const yes = () => new Option('--yes', 'go ahead without asking');
const label = () =>
  new Option('--label <name=value>', 'only tasks with this label; may be repeated').argParser(parse.label);
const reveal = () => new Option('--reveal', 'do not redact secrets');
const timeout = () =>
  new Option('--timeout <duration>', 'stop waiting after this long, such as 30s').argParser(parse.duration);

function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}

command('init [folder]', 'write a small agent with a sweep test, to start from', ['', 'src/agents']);

command('dev <module>', 'start a dev server, and a worker for what the module exports', [
  './agent.ts',
  './tools.ts --workflows ./workflows.ts',
])
  .option('--workflows <file>', 'the file that exports your sagas')
  .option('--port <number>', "the server's (default: 7233)", parse.port)
  .option('--ui-port <number>', "the Web UI's (default: 8233)", parse.port);

command('setup', 'register the search attributes by which tasks are filtered', ['--namespace payments']);

command('run <name> [text]', 'start a task, and wait until it ends or needs a person', [
  "concierge 'Lisbon, 3 to 6 May' --id trip-42",
  `checkout --input '{"orderId": "o-1"}' --context '{"tenant": "acme"}'`,
])
  .option('--id <id>', "the task's id (default: a random one)")
  .option('--input <json>', 'the input, if it is not text', parse.json)
  .option('--context <json>', "the task's context", parse.json)
  .addOption(
    new Option('--dry-run', 'make only the reads, and print what would be written').conflicts(['id', 'timeout']),
  )
  .option('--deadline <duration>', 'roll back after this long', parse.duration)
  .hook('preAction', (self) => {
    if (self.args.length > 1 && 'input' in self.opts())
      self.error('error: give the input as text or with --input, not both');
  })
  .addOption(timeout());

command('list', 'list tasks, or the questions that wait for a person', [
  '--stuck',
  '--state partial --label tenant=acme',
  '--all --json',
])
  .option('--stuck', 'list open escalations and approvals, oldest first')
  .addOption(new Option('--state <state>', 'only tasks in this state').choices(LISTED_STATES).conflicts('stuck'))
  .option('--name <name>', 'only this agent or saga')
  .addOption(new Option('--tool <tool>', 'only questions about this tool').implies({ stuck: true }).conflicts('state'))
  .addOption(label())
  .option('--limit <count>', 'at most this many', parse.count, 50)
  .addOption(new Option('--all', 'with no limit').conflicts('limit'));

command('show <task>', 'show a task, and the commands that apply to it now', ['trip-42', 'trip-42 --json']).addOption(
  reveal(),
);

command('watch <task>', "print a task's events until it ends", ['trip-42']).addOption(reveal());

command('approve <task> <question>', 'let a call be sent', ['trip-42 <the id from show>'])
  .addOption(by())
  .addOption(reason());

command('deny <task> <question>', 'refuse a call', ["trip-42 <the id from show> --reason 'wrong address'"])
  .addOption(by())
  .addOption(reason().makeOptionMandatory());

command('resolve [task] [question]', 'answer an escalation, or retry every task that is stuck on one tool', [
  "trip-42 <the id from show> retry --reason 'the bank is back'",
  `trip-42 <the id from show> applied --output '{"id": "ch_1"}' --reason 'seen at the bank'`,
  "--retry-all chargeCard --reason 'the bank is back'",
])
  .addArgument(new Argument('[action]').choices(ESCALATION_ACTIONS))
  .option('--output <json>', 'with applied or done: what the tool would have returned', parse.json)
  .addOption(new Option('--retry-all <tool>', 'preview, and then retry all that are safe to').conflicts('output'))
  .addOption(label())
  .addOption(yes())
  .addOption(by())
  .addOption(reason().makeOptionMandatory())
  .hook('preAction', (self) => {
    const { retryAll, label } = self.opts();
    if (retryAll === undefined ? self.args.length === 3 && !label : self.args.length === 0) return;
    self.error(
      'error: give a task, a question and an action, or else --retry-all. `backstitch show` prints the command.',
    );
  });

command('cancel <task>', 'roll back a task that is running', ["trip-42 --reason 'the customer called'"])
  .addOption(by())
  .addOption(reason())
  .addOption(timeout().default(10_000, '10s'));

command('rollback <task>', 'preview, and then undo a task that is committed, partial or interrupted', [
  'trip-42',
  "trip-42 --reason 'booked for the wrong customer' --yes",
  "chat-7 --request m-3 --reason 'the customer changed their mind'",
])
  .option('--request <id>', "in a conversation, a message's id; among one workflow's sagas, a number")
  .addOption(yes())
  .addOption(by())
  .addOption(reason())
  .addOption(timeout())
  .hook('preAction', (self) => {
    if (self.opts().yes && !self.opts().reason) self.error("error: --yes needs '--reason <text>'");
  });

command('export [tasks...]', 'print audit trails as JSON Lines', [
  'trip-42 > trip-42.jsonl',
  '--all --ended-within 25h >> audit.jsonl',
])
  .option('--all', 'every task that Temporal still keeps')
  .addOption(
    new Option('--ended-within <duration>', 'only tasks that ended, or continued as new, this recently')
      .argParser(parse.duration)
      .implies({ all: true }),
  )
  .addOption(label().implies({ all: true }))
  .addOption(reveal())
  .hook('preAction', (self) => {
    if (!self.opts().all === (self.args.length === 0)) self.error('error: name some tasks, or give --all or a filter');
  });

command('eval <module> <cases>', "test an agent's choice of tools against a file of cases, with no side effects", [
  './agent.ts cases.jsonl --threshold 95%',
  './agent.ts cases.jsonl --variant shorter --against default',
])
  .option('--agent <name>', 'for all cases, if the module has several')
  .option('--variant <name>', 'the variant to test (default: the agent as it is defined)')
  .option('--against <name>', 'another variant to compare it with, tool by tool')
  .addOption(
    new Option('--threshold <share>', 'the share of cases that has to pass').argParser(parse.share).default(1, '100%'),
  )
  .option('--concurrency <count>', 'how many model calls to make at once', parse.count, 4);

command('case <task>', "print a turn of a task's model as a case for eval", [
  'trip-42 >> cases.jsonl',
  'trip-42 --step 3',
])
  .option('--step <number>', 'the turn that made this step (default: that of the last write)', parse.count)
  .addOption(new Option('--all', 'one case for each turn').conflicts('step'))
  .addOption(reveal());

command('replay <file>', 'play logged conversations through the engine, and report what it would have caught', [
  "chats.jsonl --tools tools.json --writes 'book_*,cancel_*' --error '^Error'",
])
  .requiredOption('--tools <file>', 'the tool schemas that the model was given')
  .option('--writes <names>', 'the tools that write, with commas between; * stands for anything', parse.names)
  .addOption(
    new Option('--error <regex>', 'matches a result that is an error, in any letter case')
      .argParser(parse.pattern)
      .default(/^\s*(error\b|\{\s*"error"\s*:\s*(["{]|true))/i, 'text that begins with Error, or {"error": …}'),
  );
