import { join } from 'node:path'
import { createOutbox, type NodeOutboxOptions } from 'holdpost/node'
import { onTestFinished } from 'vitest'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { startScriptedServer } from '../support/scripted-server.js'

export async function scratch() {
  const folder = await makeScratchFolder('node')
  onTestFinished(() => removeFolder(folder))
  return folder
}

export async function startServer(options?: Parameters<typeof startScriptedServer>[0]) {
  const server = await startScriptedServer(options)
  onTestFinished(() => server.close())
  return server
}

/** An outbox in this process, which is closed when the test ends. */
export function open(options: Partial<NodeOutboxOptions>) {
  const backoff = { initialMs: 20, maxMs: 100 }
  const outbox = createOutbox({ name: 'kiosk', user: null, backoff, ...options } as NodeOutboxOptions)
  onTestFinished(() => outbox.close())
  return outbox
}

/** A plain server, a new directory, and the options for both. */
export async function startRig(options?: Parameters<typeof startScriptedServer>[0]) {
  const directory = join(await scratch(), 'data')
  const server = await startServer(options)
  const place = { directory, baseUrl: server.url }
  return {
    server,
    directory,
    place,
    open: (more?: Partial<NodeOutboxOptions>) => open({ ...place, ...more }),
  }
}

export const put = (id: string | number, body: unknown = { id }) => ({
  entityId: `note/${id}`,
  method: 'PUT',
  url: `/notes/${id}`,
  body,
})
