import type { Reply } from '../../core/types.js'
import type { Notifier } from '../events/notifier.js'
import { endAbandonedStreams, readStream, unfinishedStream } from '../ledger/streams.js'
import type { Ports, TransportReply } from '../ports.js'
import { RENEW_MS } from '../runner/lease.js'
import type { Database } from '../store/database.js'

interface StreamReaderParts {
  ports: Pick<Ports, 'clock'>
  database: Database
  notifier: Pick<Notifier, 'commits' | 'closed'>
}

export function responseFrom(
  { status, headers, body, live, redirectedTo }: TransportReply,
  url: string,
  signal?: AbortSignal,
): Response {
  // The body is decoded already. A redirect that was not followed shows no status.
  const { 'content-encoding': _, 'content-length': __, ...kept } = headers
  // As with `fetch`, a reader gets the signal's own reason, by which clients tell Stop from a failure.
  const stream = live && signal ? live.pipeThrough(new TransformStream(), { signal }) : live
  const content = [0, 204, 205, 304].includes(status) ? null : (stream ?? new Blob([body]))
  const response = new Response(content, { status: status || 204, headers: kept })
  return Object.defineProperties(response, {
    url: { value: redirectedTo ?? url },
    redirected: { value: !!redirectedTo },
  })
}

/** A stored reply, with its body as a stream if it came as one: what is kept so far, and then what any tab adds. */
export function withStoredStream(
  parts: StreamReaderParts,
  operationId: string,
  reply: Reply,
  offset = 0,
): TransportReply {
  if (!reply.stream) return reply
  const { ports, database, notifier } = parts
  let isCancelled = false
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    while (!isCancelled) {
      const { bytes, state } = await database.write((tx) =>
        endAbandonedStreams(tx).then(() => readStream(tx, operationId, offset)),
      )
      offset += bytes.byteLength
      if (isCancelled) return
      if (bytes.byteLength) return controller.enqueue(new Uint8Array(bytes))
      if (state === 'done') return controller.close()
      if (state !== 'open') throw unfinishedStream(state)
      const stops: (() => void)[] = []
      await new Promise<void>((resolve) => {
        // The timer notices a tab that has gone without a word.
        stops.push(
          notifier.commits.listen(({ changed }) => changed && resolve()),
          notifier.closed.listen(resolve),
          ports.clock.after(RENEW_MS, resolve),
        )
      })
      for (const stop of stops) stop()
    }
  }
  const cancel = (): void => {
    isCancelled = true
  }
  return { ...reply, live: new ReadableStream({ pull, cancel }, { highWaterMark: 0 }) }
}
