import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcServiceError, type Client, type Connection } from '@temporalio/client';
import { ATTRIBUTES } from '../protocol/search.js';

const GRPC_INVALID_ARGUMENT = 3;
const TYPE_NUMBERS = { Keyword: 2, KeywordList: 7 };

/** Asked with a query, since that needs no more rights than a worker has. */
export async function hasAttributes(client: Client): Promise<boolean> {
  const query = ["WorkflowId = 'none'", ...Object.keys(ATTRIBUTES).map((name) => `${name} = 'none'`)].join(' AND ');
  try {
    await client.workflowService.listWorkflowExecutions({ namespace: client.options.namespace, pageSize: 1, query });
    return true;
  } catch (error) {
    if (isGrpcServiceError(error) && Number(error.code) === GRPC_INVALID_ARGUMENT) return false;
    throw error;
  }
}

/** Registers the search attributes that the namespace lacks, and returns their names once they can be used. */
export async function registerAttributes(client: Client): Promise<string[]> {
  const { namespace } = client.options;
  const { operatorService } = client.connection as Connection;
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  const missing = Object.entries(ATTRIBUTES).flatMap(([name, type]): [string, number][] => {
    const present = customAttributes[name];
    if (present === undefined) return [[name, TYPE_NUMBERS[type]]];
    if (Number(present) === TYPE_NUMBERS[type]) return [];
    throw new Error(`Namespace "${namespace}" has a search attribute ${name} that is not a ${type}. Remove it first.`);
  });
  if (missing.length > 0)
    await operatorService.addSearchAttributes({ namespace, searchAttributes: Object.fromEntries(missing) });
  for (const giveUpAt = Date.now() + 120_000; !(await hasAttributes(client)); await sleep(200)) {
    if (Date.now() > giveUpAt)
      throw new Error(`The search attributes of "${namespace}" are registered, and not usable yet.`);
  }
  return missing.map(([name]) => name);
}
