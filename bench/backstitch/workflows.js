import { defineSaga } from 'backstitch/workflow';

export const saga = defineSaga()(async ({ read, write }, { calls, bytes, fails }) => {
  for (let n = 1; n <= calls.length; n++) await (calls[n - 1] === 'r' ? read : write)({ n, bytes });
  if (fails) throw new Error('It changed its mind.');
});
