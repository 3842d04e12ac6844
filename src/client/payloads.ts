import type { Client } from '@temporalio/client';
import { StorageDriverClaim, type Payload, type ProtoFailure, type SerializationContext } from '@temporalio/common';
import { messageOf } from '../core/text.js';

type Context = SerializationContext & { workflowId: string };

const REFERENCE = 'temporal.api.sdk.v1.ExternalStorageReference';

const textOf = (bytes: Uint8Array | null | undefined) => Buffer.from(bytes ?? []).toString();

/** The first of some payloads in raw history, through the client's external storage, codecs and converter. */
export async function decodeFirst(
  client: Client,
  payloads: Payload[] | null | undefined,
  context: Context,
): Promise<unknown> {
  const { payloadCodecs, payloadConverter } = client.options.loadedDataConverter;
  try {
    let decoded = payloads?.[0] ? await retrieved(client, payloads[0]) : [];
    for (const codec of payloadCodecs.toReversed()) decoded = await codec.decode(decoded, context);
    return decoded[0] && payloadConverter.fromPayload(decoded[0], context);
  } catch (cause) {
    throw undecodable(context.workflowId, cause);
  }
}

export function undecodable(id: string, cause: unknown): Error {
  const advice =
    "It takes the workers' data converter, with their codecs and external storage: `dataConverter`, or --data-converter or --codec-endpoint. A task goes on without.";
  return new Error(`The history of "${id}" cannot be decoded: ${messageOf(cause)}. ${advice}`, { cause });
}

async function retrieved(client: Client, payload: Payload): Promise<Payload[]> {
  if (textOf(payload.metadata?.messageType) !== REFERENCE) return [payload];
  const { driverName, claimData = {} } = JSON.parse(textOf(payload.data)) as {
    driverName: string;
    claimData?: Record<string, string>;
  };
  const driver = client.options.loadedDataConverter.externalStorage?.getDriver(driverName);
  if (!driver) throw new Error(`a part of it is in the external storage "${driverName}"`);
  // One payload at a time needs no limiting.
  return driver.retrieve({ limiter: { permit: (_, operation) => operation() } }, [new StorageDriverClaim(claimData)]);
}

/** A failure converter may have moved the message into a payload. */
export async function messageIn(client: Client, failure: ProtoFailure, context: Context): Promise<string> {
  const moved = failure.encodedAttributes && (await decodeFirst(client, [failure.encodedAttributes], context));
  return (moved as { message?: string } | undefined)?.message ?? failure.message ?? '';
}
