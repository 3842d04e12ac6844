/** Answers a question as an operator would who has looked at the target's effects. */
export function answerTruly(handle, { id, kind, input }, effects) {
  const operator = { by: 'on-call', reason: 'looked at the target' };
  if (kind === 'approval') return handle.approve(id, operator);
  const landed = effects.includes(`${kind === 'compensation_failed' ? '-' : '+'}${input.name}`);
  const ruling = {
    compensation_failed: { action: landed ? 'done' : 'retry' },
    past_no_return: { action: 'retry' },
    unknown_outcome: landed ? { action: 'applied', output: { id: input.name } } : { action: 'not_applied' },
  }[kind];
  return handle.resolve(id, { ...ruling, ...operator });
}
