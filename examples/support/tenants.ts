import { createHash } from 'node:crypto';
import { z } from 'zod';

/** What a task knows of its caller. It is stored in history, so it holds no credential. */
export const caller = z.object({ tenant: z.string(), customer: z.string() });

export interface User {
  tenant: string;
  name: string;
  role: 'customer' | 'manager';
}

/** Stands in for your secret store: each tenant's key for the shop's API. */
export const SHOP_KEYS = new Map([
  ['acme', 'shop-key-of-acme'],
  ['globex', 'shop-key-of-globex'],
]);

const digest = (token: string) => createHash('sha256').update(token).digest('hex');

/** Stands in for your sign-in. The tokens are like `acme-customer-1` and `acme-manager`. */
const USERS = new Map(
  [...SHOP_KEYS.keys()].flatMap((tenant) =>
    ['customer-1', 'customer-2', 'manager'].map((name): [string, User] => [
      digest(`${tenant}-${name}`),
      { tenant, name, role: name === 'manager' ? 'manager' : 'customer' },
    ]),
  ),
);

export const userOf = (authorization = ''): User | undefined =>
  USERS.get(digest(authorization.replace(/^Bearer /, '')));
