import { fork } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'

/** Starts the server's process. `call` runs one of the commands in backend/main.mjs. */
export function startBackend(scriptFolder) {
  const child = fork(join(scriptFolder, 'backend.mjs'), { serialization: 'advanced' })
  const exited = once(child, 'exit')
  const calls = new Map()
  let lastId = 0

  child.on('message', ({ id, result, error }) => {
    if (error) calls.get(id).reject(new Error(error))
    else calls.get(id).resolve(result)
    calls.delete(id)
  })
  child.on('exit', () => {
    for (const { reject } of calls.values()) reject(new Error('The server has ended.'))
  })

  return {
    call: (command, ...args) =>
      new Promise((resolve, reject) => {
        calls.set(++lastId, { resolve, reject })
        child.send({ id: lastId, command, args }, (error) => error && reject(error))
      }),
    async close() {
      child.kill()
      await exited
    },
  }
}
