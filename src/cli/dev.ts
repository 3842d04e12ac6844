import { isRecord } from '../core/values.js';
import { settingsOf } from '../protocol/connection.js';
import { createWorker, startDevServer, type WorkerOptions } from '../worker/index.js';
import { dataConverterInUse } from './data-converter.js';
import { importModule } from './modules.js';
import type { GlobalOptions } from './session.js';

const DEFAULT_ADDRESS = '127.0.0.1:7233';

export async function dev(file: string, options: GlobalOptions & { workflows?: string }): Promise<void> {
  const { namespace, taskQueue, workflows } = options;
  const definitions = await optionsIn(file);
  const own = options.address ?? definitions.address ?? settingsOf(definitions).settings.address;
  const dataConverter = await dataConverterInUse();
  const server = own ? undefined : await startDevServer();
  try {
    const given = {
      namespace,
      taskQueue,
      workflowsPath: workflows,
      address: own || server?.address,
      uiUrl: server?.uiUrl,
    };
    const worker = await createWorker({
      dataConverter,
      ...definitions,
      ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
    });
    if (server && server.address !== DEFAULT_ADDRESS) {
      console.error(
        `In your other terminals: export TEMPORAL_ADDRESS=${server.address} TEMPORAL_UI_URL=${server.uiUrl}`,
      );
    }
    const name = definitions.agents?.[0]?.name;
    console.error(
      `The worker is ready. Try: backstitch run ${name ? `${name} 'your request'` : "<saga> --input '{…}'"}`,
    );
    await worker.run();
  } finally {
    await server?.stop();
  }
}

/** The module's agents and `tools`, and whatever else its default export has of `createWorker`'s options. */
async function optionsIn(file: string): Promise<WorkerOptions> {
  const exports = await importModule(file);
  const isAgent = (value: unknown) => isRecord(value) && 'model' in value && 'name' in value;
  const agents = [...new Set(Object.values(exports).filter(isAgent))];
  return {
    agents,
    tools: exports.tools,
    ...(isAgent(exports.default) ? {} : (exports.default as object)),
  } as WorkerOptions;
}
