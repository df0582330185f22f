import { graphql, postgrest, trpc } from '../core/dialect-rules.js'
import type { DialectRules } from '../core/dialects.js'
import { demand } from '../core/errors.js'
import type { Reply } from '../core/types.js'
import type { Outbox, Submission } from './api.js'
import type { Notifier } from './events/notifier.js'
import { createFetch } from './fetch/fetch.js'
import { withStoredStream } from './fetch/responses.js'
import { getAsUser, type LoadContext, loadAsUser, type ReadingParts } from './guard/reading.js'
import type { Awaitable, Coverage, RequestEdit } from './options.js'
import { type Parts, partsOf } from './parts.js'
import type { Ports, TransportReply } from './ports.js'
import { type Captured, capture, type Frozen } from './queue/freeze.js'
import type { Queue } from './queue/queue.js'
import { refreeze } from './queue/refreeze.js'
import type { Carrier } from './runner/sending/capabilities.js'
import type { Streams } from './runner/sending/streams.js'
import type { Settings } from './settings.js'
import type { Work } from './store/database.js'
import type { Views } from './views/views.js'

/** All that the worker and the features that are imported apart from `createOutbox` may do with an outbox. */
export interface OutboxExtension {
  /** Checks and copies a submission. */
  capture(submission: Submission): Captured
  /** Stores it in the order of the calls, though it may still be in the making. */
  enqueue(captured: Captured | Promise<Captured>): Promise<{ operationId: string }>
  queue: Pick<Queue, 'inOrder' | 'afterEarlier' | 'append'>
  refreeze(frozen: Frozen, edit: RequestEdit): Promise<Frozen>
  /** Lets this outbox send the operations that list its name, as the `capabilities` option does. */
  addCapability(capability: Carrier): void
  /** The commits of every tab. */
  commits: Notifier['commits']
  uuid(): string
  instanceId: string
  withStoredStream(operationId: string, reply: Reply, offset?: number): TransportReply
  streams: Pick<Streams, 'keep'>
  /** Resolves once no streamed reply is being read here. */
  streamsEnded(): Promise<void>
  /** `outbox.fetch`, whatever the app's `covers` says. An abort ends the wait, and leaves the write queued. */
  fetch(input: Request | URL | string, init: RequestInit | undefined, coverage: Coverage): Promise<Response>
  /** Reads the store once all earlier submissions are in it. */
  read<Result>(work: Work<Result>): Promise<Result>
  /** Stores what can be had again, and so never takes the room of a write. */
  write<Result>(work: Work<Result>): Promise<Result>
  /** Reads from the server as the outbox's user: a URL, or by the app's own function. */
  get(url: string): Promise<Reply>
  load<Result>(load: (context: LoadContext) => Awaitable<Result>): Promise<Result>
  /** For `getAsUser` with a request of one's own. */
  reading: ReadingParts
  views: Omit<Views, 'view'>
  settings: Readonly<Settings>
  ports: Pick<Ports, 'clock' | 'host' | 'random'>
  /** Fires when the outbox begins to close. */
  closing: AbortSignal
  /** A service worker with no event may be stopped in mid-request, and so must start none. */
  setDormant(dormant: boolean): void
}

const extensions = new WeakMap<Outbox, OutboxExtension>()

/** Made here and on demand, so that an app that imports only `createOutbox` ships none of it. */
export function extensionOf(outbox: Outbox): OutboxExtension {
  const parts = partsOf.get(outbox)
  demand(parts, 'This is not an outbox from createOutbox()')
  const extension = extensions.get(outbox) ?? extend(parts)
  extensions.set(outbox, extension)
  return extension
}

/** Lets an outbox send the writes of a dialect. Its runner makes their requests, so `attempt` gives no verdict. */
export function addDialect(outbox: Outbox, rules: DialectRules): void {
  const { settings, addCapability } = extensionOf(outbox)
  // An app may make an adapter at each render, and adding a capability refreshes every live query.
  if (!settings.capabilities.has(rules.name)) addCapability({ ...rules, attempt: async () => undefined })
}

/** For an outbox that sends what an adapter has stored elsewhere, as a service worker's does. */
export function withEveryDialect(outbox: Outbox): Outbox {
  for (const rules of [graphql, trpc, postgrest]) addDialect(outbox, rules)
  return outbox
}

function extend(parts: Parts): OutboxExtension {
  const { settings, ports, database, notifier, queue, runner, streams, views, instanceId } = parts
  return {
    ...{ settings, ports, queue, streams, views, instanceId },
    capture: (submission) => capture(submission, settings),
    enqueue: (captured) => queue.submit(captured),
    fetch: (input, init, coverage) =>
      createFetch({ ...parts, settings: { ...settings, covers: () => coverage }, cancel: async () => {} })(
        input,
        init,
      ),
    read: (work) => queue.caughtUp().then(() => database.read(work)),
    refreeze: (frozen, edit) => refreeze(parts, frozen, edit, frozen.payload.body),
    addCapability(capability) {
      settings.capabilities.set(capability.name, capability)
      runner.wake()
      notifier.update({}, 'all')
    },
    commits: notifier.commits,
    uuid: ports.uuid,
    withStoredStream: (...given) => withStoredStream(parts, ...given),
    streamsEnded: () => streams.ended(),
    reading: parts,
    write: (work) => database.writeIfRoom(work),
    get: (url) => getAsUser(parts, url),
    load: (load) => loadAsUser(parts, load),
    closing: parts.signal,
    setDormant(dormant) {
      runner.dormant = dormant
      if (!dormant) runner.wake()
    },
  }
}
