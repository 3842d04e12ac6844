import { simulate } from 'backstitch/testing';
import { audit } from '../support/audit.js';
import { diceFor } from '../support/dice.js';
import { forgetTarget, targetOf } from '../support/target.js';
import { randomTask } from './random-task.js';

const isUpsert = (name) => name.startsWith('upsert');
const isApproval = ({ kind }) => kind === 'approval' || kind === 'confirmation';

/** Takes any of the answers that are true to what the target shows, and does by hand what it says that it has. */
const operatorFor = (target, dice) => (question, usual) => {
  if (isApproval(question) || dice.chance(0.5)) return usual;
  const request = target.requests.find(({ key, forwardKey }) => question.id.startsWith(forwardKey ?? key));
  if (question.kind === 'compensation_failed' && usual.action === 'retry') {
    if (dice.chance(0.5)) return { action: 'leave' };
    target.effects.push(`-${request.operation.replace(/^\W+/, '')}`);
    return { action: 'done' };
  }
  if (question.kind === 'unknown_outcome' && usual.action === 'not_applied') return { action: 'retry' };
  return question.actions.includes('rollback') ? { action: dice.pick(['rollback', 'leave']) } : usual;
};

/** Simulates the task of one seed under random faults, and audits its target. */
export async function simulateSeed(seed) {
  const id = `seed-${seed}`;
  const dice = diceFor(seed);
  const target = targetOf(id);
  const scenario = randomTask(id, dice);
  const faultRate = dice.pick([0.05, 0.2, 0.5]);
  const run = await simulate(scenario, { seed, faultRate, operator: operatorFor(target, dice) });
  forgetTarget(id);

  // A conversation that is cancelled before its first request has no task at all.
  const unfinished = run.outcome === undefined && (run.steps.length > 0 || !scenario.messages);
  const claimed = claimsOf(run);
  const { standing, ...counts } = audit(target.effects, claimed, isUpsert);
  const broken = unfinished ? [] : brokenRules(scenario, run, target.effects, standing);
  const escalations = run.questions.filter((question) => !isApproval(question)).length;
  return {
    counts: { tasks: 1, ...counts, unfinished: Number(unfinished), brokenRules: broken.length, escalations },
    details: { seed, input: scenario.input, broken, claimed, effects: target.effects, ...run },
  };
}

function claimsOf(run) {
  const listed = run.outcomes.flatMap(({ kept, leftovers }) => [...kept, ...leftovers].map(({ key }) => key));
  const commits = run.outcomes.some(({ status }) => status === 'committed');
  return run.steps
    .filter(({ key, state }) => listed.includes(key) || (commits && state === 'applied'))
    .map(({ input }) => input.name);
}

function brokenRules({ input }, { outcome, outcomes, steps, questions }, effects, standing) {
  const named = (...prefixes) => effects.filter((effect) => prefixes.some((prefix) => effect.startsWith(`+${prefix}`)));
  const told = outcome?.status === 'committed' && Array.isArray(outcome.output) ? outcome.output.flat(Infinity) : [];
  const single = outcomes.length === 1;
  const rules = {
    'a rollback leaves only keep steps':
      !single || outcome.status !== 'rolled_back' || standing.every((name) => name.startsWith('note')),
    'a task that rolls back sends nothing irreversible':
      !single || outcome.status !== 'rolled_back' || named('email', 'payout').length === 0,
    'a commit leaves nothing queued or in doubt': steps.every(
      ({ state }) => !['pending', 'held', 'sending', 'unknown', 'undoing'].includes(state),
    ),
    'saga code is never told that a write failed which landed': told.every(
      ({ kind, step }) => !kind || !effects.includes(`+${steps[step - 1].input.name}`),
    ),
    'a call that needs approval was asked about': named('emailIfApproved').every((effect) =>
      steps.some(({ input, key }) => `+${input?.name}` === effect && questions.some(({ id }) => id.startsWith(key))),
    ),
    'no two steps share a key': new Set(steps.map(({ key }) => key)).size === steps.length,
    'writes that were made one after another are undone in reverse':
      (Array.isArray(input) && input.some(Array.isArray)) || undoneInReverse(effects),
  };
  return Object.keys(rules).filter((rule) => !rules[rule]);
}

function undoneInReverse(effects) {
  const spans = effects
    .filter((effect) => effect[0] === '-')
    .map((undo) => ({ made: effects.indexOf(`+${undo.slice(1)}`), undone: effects.indexOf(undo) }));
  return spans.every((a) => spans.every((b) => !(a.made < b.made && b.made < a.undone && a.undone < b.undone)));
}
