import { createCipheriv, createDecipheriv, randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ExternalStorage, StorageDriverClaim } from '@temporalio/common';
import proto from '@temporalio/proto';

const { Payload } = proto.temporal.api.common.v1;
const KEY = Buffer.alloc(32, 7);
const ENCODING = 'binary/encrypted';

/** With `bound`, a payload opens only in the place that it was made for. */
export const codecThatIs = ({ bound }) => {
  const placeOf = (context) =>
    Buffer.from(bound && context ? `${context.namespace} ${context.workflowId} ${context.type}` : '');
  return {
    encode: async (payloads, context) =>
      payloads.map((payload) => {
        const nonce = randomBytes(12);
        const cipher = createCipheriv('aes-256-gcm', KEY, nonce).setAAD(placeOf(context));
        const sealed = Buffer.concat([cipher.update(Payload.encode(payload).finish()), cipher.final()]);
        return {
          metadata: { encoding: Buffer.from(ENCODING) },
          data: Buffer.concat([nonce, cipher.getAuthTag(), sealed]),
        };
      }),
    decode: async (payloads, context) =>
      payloads.map((payload) => {
        if (Buffer.from(payload.metadata.encoding).toString() !== ENCODING) return payload;
        const { data } = payload;
        const cipher = createDecipheriv('aes-256-gcm', KEY, data.subarray(0, 12))
          .setAAD(placeOf(context))
          .setAuthTag(data.subarray(12, 28));
        return Payload.decode(Buffer.concat([cipher.update(data.subarray(28)), cipher.final()]));
      }),
  };
};

export const STORE = join(dirname(process.env.BACKSTITCH_TEST_BUNDLE), 'store');
mkdirSync(STORE, { recursive: true });

export const driver = {
  name: 'folder',
  type: 'test.folder',
  store: ({ limiter }, payloads) =>
    Promise.all(
      payloads.map((payload) =>
        limiter.permit(payload, async () => {
          const file = randomUUID();
          writeFileSync(join(STORE, file), Payload.encode(payload).finish());
          return new StorageDriverClaim({ file });
        }),
      ),
    ),
  retrieve: async (_, claims) =>
    claims.map(({ claimData }) => Payload.decode(readFileSync(join(STORE, claimData.file)))),
};

/** It keeps everything of some tasks in history. */
const driverSelector = ({ target }) => (target?.id?.startsWith('inline') ? null : driver);

export const dataConverter = {
  payloadCodecs: [codecThatIs({ bound: true })],
  externalStorage: new ExternalStorage({ drivers: [driver], driverSelector }),
};
