import { copyOfValue } from '../core/copy.js'
import { demand, demandKnown, describeValue } from '../core/errors.js'
import { isPlainObject } from '../core/json.js'
import type { Known } from '../core/records.js'
import type { View } from '../core/types.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import type { LoadContext } from '../outbox/guard/reading.js'
import type { Awaitable } from '../outbox/options.js'
import { checkEntityId } from '../outbox/queue/freeze.js'
import { viewOf } from '../outbox/views/views.js'
import { Holder } from './holder.js'
import { sourceOf } from './keys.js'
import { type Fetched, type Plan, type ReadOutcome, readerOf } from './reader.js'
import { endsRead, jsonIn, type ReadOptions, statusError, urlIn, withServerIds } from './requests.js'

export interface ReadEntityOptions<Value> extends ReadOptions {
  entityId: string
  /** In place of `url`. It must bypass caches, and give no `value` for a record that is gone. */
  load?(context: LoadContext): Awaitable<{ value: Value | undefined; revision?: string | null }>
}

export type EntityRead<Value> = View<Value> & ReadOutcome

/** Reads one entity, or offline gives its last known state, with the unsent edits on top. */
export async function readEntity<Value>(
  outbox: Outbox,
  options: ReadEntityOptions<Value>,
): Promise<EntityRead<Value>> {
  return readerOf(outbox).read(entityPlan(outbox, options, new Holder()))
}

export function entityPlan<Value>(
  outbox: Outbox,
  options: ReadEntityOptions<Value>,
  holder: Holder,
): Plan<View<Value>> {
  checkEntityId(options?.entityId)
  demandKnown(options, ['entityId', 'url', 'load', 'key', 'deviceOnly'], 'readEntity')
  const extension = extensionOf(outbox)
  const given = urlIn(extension, options, 'readEntity')
  return {
    holder,
    deviceOnly: options.deviceOnly,
    async subjectOf(tx) {
      const found = await withServerIds(tx, options.entityId, given)
      const source = sourceOf(found.url, options.key)
      return { ...found, kind: 'record', source, oldKey: `entity ${found.name}` }
    },
    async fetch({ name, url }, turn) {
      const fetched = (known: Known): Fetched => ({
        entities: [[name, known]],
        bytes: JSON.stringify(known).length,
      })
      if (options.load) {
        const loaded = await turn.load(options.load)
        demand(
          isPlainObject(loaded) && 'value' in loaded,
          `load gave ${describeValue(loaded)}, not { value, revision }`,
        )
        const value = loaded.value == null ? undefined : copyOfValue(loaded.value)
        return fetched({ value, revision: loaded.revision })
      }
      const reply = await turn.get(url)
      if (!endsRead(reply)) return fetched({ value: jsonIn(reply, url), revision: reply.headers.etag })
      const refusal = reply.status === 403 ? statusError(url, reply) : undefined
      return { ...fetched({ value: undefined, revision: null }), refusal }
    },
    project: (tx, { name }, reads) => extension.views.projectEntity(tx, name, reads),
    show: (tx, { name }, projection) => viewOf<Value>(tx, name, projection),
  }
}
