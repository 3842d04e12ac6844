import { isEscalation, type Question } from '../questions.js';
import { hear, type WorkingAgent } from './working-agent.js';

/** Until the task ends, tells the user of each wait for a person, and so answers messages that come during one. */
export async function announceWaits(agent: WorkingAgent): Promise<void> {
  const { task, desk, plan, ports } = agent;
  const { ledger } = task;
  const announced = new Set<Question>();
  // A new message withdraws a request for approval, and the model replies to it.
  const isNews = (question: Question) =>
    (isEscalation(question) || !desk.hasMail) && (desk.hasSenders || !announced.has(question));
  const due = () => ledger.open.size > 0 && [...ledger.open.values()].some(isNews);

  for (;;) {
    await task.ports.wait(() => ledger.phase === 'ended' || due());
    if (ledger.phase === 'ended') return;
    if (!due()) continue;

    const open = [...ledger.open.values()];
    const fresh = open.filter((question) => !announced.has(question));
    for (const question of fresh) announced.add(question);
    const handedOver = ledger.reason?.kind === 'handover';
    // These are now for the person who takes over, and the agent must not act on them as well.
    if (handedOver) hear(agent);
    const kind = handedOver
      ? 'handover'
      : open.some((question) => question.kind === 'confirmation')
        ? 'confirm'
        : 'waiting';
    const reply = desk.sayToAll(kind);
    task.ports.publish();
    for (const escalation of plan.onOutcome ? fresh.filter(isEscalation) : []) {
      await ports.report({ began: ledger.began, escalation, reply });
    }
  }
}
