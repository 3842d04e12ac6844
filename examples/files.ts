import { isUtf8 } from 'node:buffer';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Rejected, type Applied, type Call, type CompensationCall } from 'backstitch';
import { mcpServer } from 'backstitch/mcp';
import { z } from 'zod';

const SERVER = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-filesystem/dist/index.js');

const BEFORE_ANY_CHANGE =
  /^(ENOENT|EISDIR|ENOTDIR|Access denied|Parent directory does not exist|Destination already exists|Could not find exact match)/;

/**
 * Tools for editing a folder through the official filesystem server. That server cannot delete, so a new file is undone
 * by moving it to `trash`. Without one, an operator is asked, and the outcome lists the file if they leave it.
 */
export function fileTools(folder: string, trash?: string) {
  const files = mcpServer({
    command: process.execPath,
    args: [SERVER, folder, ...(trash ? [trash] : [])],
    stderr: 'ignore',
    rejectedWhen: ({ message }) => BEFORE_ANY_CHANGE.test(message),
  });

  const media = z.object({
    content: z.tuple([
      z.union([
        z.object({ data: z.string() }).transform(({ data }) => data),
        z.object({ resource: z.object({ blob: z.string() }) }).transform(({ resource }) => resource.blob),
      ]),
    ]),
  });

  /** The file's text, or null if there is none. It is read as bytes, since the server would mend what is not UTF-8. */
  async function capture({ path }: Record<string, unknown>, call: Call): Promise<string | null> {
    const result = await files.call('read_media_file', { path }, call).catch((error: Error) => {
      if (!error.message.startsWith('ENOENT')) throw error;
    });
    if (!result) return null;
    const bytes = Buffer.from(media.parse(result).content[0], 'base64');
    if (!isUtf8(bytes)) throw new Rejected('The file is not UTF-8 text, so it could not be restored.');
    return bytes.toString();
  }

  async function restore(
    { input: { path }, before }: Applied<Record<string, unknown>, unknown, string | null>,
    call: CompensationCall,
  ) {
    if (before !== null) return files.call('write_file', { path, content: before }, call);
    if (!trash) throw new Rejected('The server has no way to remove a file.');
    return files.call('move_file', { source: path, destination: join(trash, call.key) }, call).catch(async (error) => {
      // Another attempt may have moved it already.
      if ((await capture({ path }, call)) !== null) throw error;
    });
  }
  const compensate = { repeatable: true, execute: restore };

  const tools = {
    readFile: files.tool('read_text_file', { effect: 'read' }),
    listFolder: files.tool('list_directory', { effect: 'read' }),
    writeFile: files.tool('write_file', { capture, repeatable: true, compensate }),
    editFile: files.tool('edit_file', {
      capture,
      reconcile: async (input, call) =>
        (await capture(input, call)) === call.before ? { status: 'not_found' } : { status: 'found', output: 'Edited.' },
      compensate,
    }),
    moveFile: files.tool('move_file', {
      compensate: {
        tool: 'move_file',
        args: ({ input }) => ({ source: input.destination, destination: input.source }),
      },
    }),
    // It outlives a rollback, and the outcome says so.
    makeFolder: files.tool('create_directory', { effect: 'keep', repeatable: true }),
  };
  return { tools, close: () => files.close() };
}
