const { CompositePayloadConverter, UndefinedPayloadConverter } = require('@temporalio/common');

const encodingType = 'json/with-bigint';
const bytes = (text) => new TextEncoder().encode(text);
const replace = (_, value) => (typeof value === 'bigint' ? { big: `${value}` } : value);

// It takes no plain JSON, so anything that went round it would fail.
exports.payloadConverter = new CompositePayloadConverter(new UndefinedPayloadConverter(), {
  encodingType,
  toPayload: (value) => ({ metadata: { encoding: bytes(encodingType) }, data: bytes(JSON.stringify(value, replace)) }),
  fromPayload: ({ data }) =>
    JSON.parse(new TextDecoder().decode(data), (_, value) =>
      typeof value?.big === 'string' ? BigInt(value.big) : value,
    ),
});
