import { settingsOf } from '../protocol/connection.js';
import { createWorker, startDevServer } from '../worker/index.js';
import { dataConverterInUse } from './data-converter.js';
import { workerOptionsIn } from './modules.js';
import { LAUNCHER } from './output.js';
import type { GlobalOptions } from './session.js';

const DEFAULT_ADDRESS = '127.0.0.1:7233';

export async function dev(
  file: string,
  options: GlobalOptions & { workflows?: string; port?: number; uiPort?: number },
): Promise<void> {
  const { namespace, taskQueue, workflows, port, uiPort } = options;
  const definitions = await workerOptionsIn(file);
  const { agents = [], tools, workflowsPath = workflows, workflowBundle } = definitions;
  if (agents.length === 0 && !tools && !workflowsPath && !workflowBundle) {
    throw new Error(
      `${file} exports no agent and no \`tools\`. For sagas, run: ${LAUNCHER}backstitch dev <the file that exports tools> --workflows <the file of sagas>`,
    );
  }
  const own = options.address ?? definitions.address ?? settingsOf(definitions).settings.address;
  const dataConverter = await dataConverterInUse();
  const server = own ? undefined : await startDevServer({ port, uiPort });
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
    const name = agents[0]?.name;
    console.error(
      `The worker is ready. Try: ${LAUNCHER}backstitch run ${name ? `${name} 'your request'` : "<saga> --input '{…}'"}`,
    );
    await worker.run();
  } finally {
    await server?.stop();
  }
}
