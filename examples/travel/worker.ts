import { createWorker } from 'backstitch/worker';
import { concierge } from './agent.js';

const worker = await createWorker({ agents: [concierge] });
await worker.run();
