import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';
import { tomlLoadClientConfigProfile } from '@temporalio/envconfig/lib/envconfig-toml.js';
import { z } from 'zod';
import { messageOf } from '../core/text.js';
import { isRecord } from '../core/values.js';
import { environment, settingsOf } from '../protocol/connection.js';

/** The module's, or else one for the codec server in Temporal's settings. */
export async function dataConverterInUse(): Promise<DataConverter | undefined> {
  const file = process.env.BACKSTITCH_DATA_CONVERTER;
  if (file) {
    const { dataConverter } = await (await import('./modules.js')).importModule(file);
    if (!isRecord(dataConverter)) throw new Error(`${file} has to export \`dataConverter\`, as the workers take it.`);
    return dataConverter;
  }
  const { namespace } = settingsOf({});
  // The public loader leaves the codec's settings out.
  const { endpoint, auth } = tomlLoadClientConfigProfile({ overrideEnvVars: environment() }).codec ?? {};
  return endpoint ? { payloadCodecs: [remoteCodec(endpoint, namespace, auth)] } : undefined;
}

const bytes = z.codec(z.base64(), z.custom<Uint8Array>(), {
  decode: (text) => Buffer.from(text, 'base64'),
  encode: (data) => Buffer.from(data).toString('base64'),
});

/** What Temporal's codec servers take and give. */
const wire = z.object({
  payloads: z.array(z.object({ metadata: z.record(z.string(), bytes).nullish(), data: bytes.nullish() })),
});

function remoteCodec(endpoint: string, namespace: string, auth?: string): PayloadCodec {
  const base = endpoint.replaceAll('{namespace}', namespace).replace(/\/+$/, '');
  const post = (path: string) => async (payloads: Payload[]) => {
    if (payloads.length === 0) return payloads;
    try {
      const response = await fetch(`${base}/${path}`, {
        method: 'POST',
        headers: { 'content-type': 'application/json', 'x-namespace': namespace, ...(auth && { authorization: auth }) },
        body: JSON.stringify(wire.encode({ payloads })),
        signal: AbortSignal.timeout(30_000),
      });
      if (!response.ok) throw new Error(`it answered ${response.status}`);
      return wire.parse(await response.json()).payloads;
    } catch (error) {
      throw new Error(`the codec server failed (${messageOf((error as Error).cause ?? error, 200)})`, { cause: error });
    }
  };
  return { encode: post('encode'), decode: post('decode') };
}
