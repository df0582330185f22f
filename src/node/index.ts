import { setMaxListeners } from 'node:events'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { demand } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf, withEveryDialect } from '../outbox/extension.js'
import type { OutboxOptions } from '../outbox/options.js'
import { openOutbox } from '../outbox/outbox.js'
import { httpUrl, isName } from '../outbox/settings.js'
import { Lifetime } from './lifetime.js'
import { nodePorts } from './ports.js'

export interface NodeOutboxOptions extends OutboxOptions {
  /** What relative URLs resolve against. Its origin gets credentials, as a page's own does. */
  baseUrl: string | URL
  /** A folder on a local disk, which is made if it is missing. Processes that share it are as tabs are. */
  directory: string | URL
}

/**
 * Opens the outbox of this name and user in a directory, and starts to deliver what it holds.
 *
 * @example
 * const outbox = createOutbox({ name: 'kiosk', user: null, baseUrl: 'https://api.example.com', directory: './data' })
 * await outbox.submit({ entityId: 'note/7', method: 'PUT', url: '/api/notes/7', body: note })
 */
export function createOutbox(options: NodeOutboxOptions): Outbox {
  const { baseUrl, directory, ...shared } = options ?? {}
  demand(isName(shared.name), 'name must be a non-empty string')
  demand(
    URL.canParse(baseUrl),
    "Node has no page that URLs could be relative to. Add a whole URL, as in baseUrl: 'https://api.example.com'",
  )
  const path =
    directory instanceof URL && directory.protocol === 'file:' ? fileURLToPath(directory) : directory
  demand(isName(path), "createOutbox needs a folder to keep writes in. Add a path, as in directory: './data'")
  const { href } = httpUrl(baseUrl, `${baseUrl}`, 'baseUrl')
  const lifetime = new Lifetime()
  const outbox = openOutbox(shared, nodePorts(shared.name, resolve(path), href, lifetime.clock))
  lifetime.watch(outbox)
  // Every request under way listens to this signal, and Node warns of a leak at the eleventh.
  setMaxListeners(0, extensionOf(outbox).closing)
  return withEveryDialect(outbox)
}
