import { expect, test } from '@jest/globals';
import { Redactor } from '../../src/core/redactor.js';

const secrets = { pin: 1234, cardNumber: '4111123456789010', password: 'a"b\\c' };

test.each([
  ['one that holds another', 'card 4111123456789010', 'card [redacted]'],
  ['one that an error quotes as JSON', JSON.stringify({ given: secrets.password }), '{"given":"[redacted]"}'],
  ['a key', { '4111123456789010': 'seen' }, { '[redacted]': 'seen' }],
  ['a number', { code: 1234, cents: 12345 }, { code: '[redacted]', cents: 12345 }],
])('a secret is hidden as %s', (_, value, shown) => {
  const redactor = new Redactor([]);
  redactor.learn(secrets);
  expect(redactor.whole(value)).toEqual(shown);
});
