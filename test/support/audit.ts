/**
 * Holds what a task claims against what its target saw. In `effects`, `+a` is write a landing and `-a` its compensation.
 * `claimed` names the writes that the outcome says are in place. To repeat an upsert is no duplicate.
 */
export function audit(effects, claimed, isUpsert = () => false) {
  const counts = new Map();
  let duplicates = 0;
  for (const effect of effects) {
    const name = effect.slice(1);
    const before = counts.get(name) ?? 0;
    const adds = effect[0] === '+';
    if (isUpsert(name)) counts.set(name, Number(adds));
    else {
      if (adds ? before > 0 : before === 0) duplicates++;
      counts.set(name, Math.max(0, before + (adds ? 1 : -1)));
    }
  }
  const standing = [...counts].flatMap(([name, count]) => (count > 0 ? [name] : []));
  const orphans = standing.filter((name) => !claimed.includes(name)).length;
  const untrue = orphans > 0 || claimed.some((name) => !standing.includes(name));
  return { duplicates, orphans, falseOutcomes: Number(untrue), standing };
}

export function addCounts(total, counts) {
  for (const name of Object.keys(total)) total[name] += counts[name] ?? 0;
}
