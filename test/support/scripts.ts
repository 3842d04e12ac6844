import { scriptedModel } from 'backstitch/testing';
import { gate } from './target.js';

const scripts = new Map();

/**
 * A scripted model whose replies each test gives for itself, under the id of its task. A function among them gets the
 * scene. A script that is a function answers every turn.
 */
export const modelFor = ({ script: id }) =>
  scriptedModel((scene) => {
    const { replies, scenes } = scripts.get(id);
    scenes.push(scene);
    const reply = typeof replies === 'function' ? replies : replies[scene.turn];
    return typeof reply === 'function' ? reply(scene) : reply;
  });

export function scriptedTasks(engine) {
  return (...replies) => {
    const task = engine.newTask();
    const scenes = [];
    scripts.set(task.id, { replies: replies[0]?.everyTurn ?? replies, scenes });
    const withContext = (rest) => ({ ...rest, context: { script: task.id, ...rest?.context } });
    let sent = 0;
    return {
      ...task,
      scenes,
      start: (name = 'plain', rest) => task.start(name, 'Go.', withContext(rest)),
      run: (name = 'plain', rest) => task.run(name, 'Go.', withContext(rest)),
      send: (message, name = 'plain') =>
        engine.tasks.send(name, {
          id: task.id,
          messageId: `m${++sent}`,
          ...withContext(typeof message === 'string' ? { text: message } : message),
        }),
    };
  };
}

export const call = (tool, name, id) => ({ tool, args: { name }, id });
export const builtIn = (tool, args) => ({ tool, args });
export const finish = (output = 'Done.') => builtIn('finish', { output });
export const abort = builtIn('abort', { reason: 'It cannot be done.' });

/** A reply that the model gives only when the test lets it. */
export function slowReply(reply) {
  const slow = gate();
  return Object.assign(() => slow(() => reply), { open: slow.open, reached: slow.reached });
}
