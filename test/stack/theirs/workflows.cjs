// As TypeScript compiles it for CommonJS, which is how most Temporal projects are set up.
Object.defineProperty(exports, '__esModule', { value: true });
const { condition, defineSignal, proxyActivities, setHandler, workflowInfo } = require('@temporalio/workflow');
const { defineSaga } = require('backstitch/workflow');

const { double } = proxyActivities({ startToCloseTimeout: '5s' });

exports.theirOwn = async (amount) => {
  let extra;
  setHandler(defineSignal('manualIntervention'), (given) => void (extra = given));
  const doubled = await double(amount);
  await condition(() => extra !== undefined);
  return doubled + extra;
};

exports.order = defineSaga()(async ({ keyed, emailIfApproved }) => {
  await keyed({ name: 'a' });
  await emailIfApproved({ name: 'm' });
  return new Date(5);
});

exports.default = async () => `their fallback for ${workflowInfo().workflowType}`;
