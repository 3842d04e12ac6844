import type { Outcome } from 'backstitch/client';
import type { Services } from './services.js';
import type { Stage } from './stage.js';

export interface Scene {
  title: string;
  /** Sets the faults of the services. */
  arrange(stage: Stage): void;
  /** The traveller cancels instead of waiting for the receipt to be approved. */
  cancels?: true;
  expected: { status: Outcome['status'] } & Record<keyof Services['items'], string[]>;
}

const BOOKED: Scene['expected'] = {
  status: 'committed',
  flights: ['booked'],
  hotels: ['booked'],
  charges: ['charged'],
  mail: ['sent'],
};

const UNDONE = { status: 'rolled_back' as const, flights: ['cancelled'], hotels: ['cancelled'], mail: [] };

export const scenes: Scene[] = [
  {
    title: "The charge's reply is lost, and the task commits with one charge",
    arrange({ services }) {
      services.faults.set('POST /charges', (handle) => {
        services.faults.clear();
        handle();
        console.log('  The bank took the money, and then dropped the connection.');
        return undefined;
      });
    },
    expected: BOOKED,
  },
  {
    title: 'The card is declined, so the hotel and the flight are undone and no receipt goes out',
    arrange({ services }) {
      services.faults.set('POST /charges', () => [402, { code: 'card_declined', message: 'The card was declined.' }]);
    },
    expected: { ...UNDONE, charges: [] },
  },
  {
    title: 'The worker is killed in the middle of a write, and a new one finishes the task',
    arrange(stage) {
      stage.services.faults.set('POST /hotels', async (handle) => {
        stage.services.faults.clear();
        handle();
        await stage.replaceWorker();
        console.log('  The hotel made the booking, and the worker got SIGKILL before the reply. Another is starting.');
        return undefined;
      });
    },
    expected: BOOKED,
  },
  {
    title: 'The traveller cancels and the refund keeps failing, so the task waits for you',
    arrange({ services }) {
      services.faults.set('POST /refunds', () => {
        console.log('  The bank cannot make refunds just now.');
        return [503, { code: 'maintenance', message: 'Refunds are down for maintenance.' }];
      });
    },
    cancels: true,
    expected: { ...UNDONE, charges: ['refunded'] },
  },
];
