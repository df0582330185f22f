import { replyOf } from '../agent/reply-of.js'
import { STOPPED_IN_DOUBT } from '../agent/stop-reply.js'
import { HoldpostError } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import { demandSameKey, Listeners, type Live } from './live.js'

export interface LiveReply {
  /** `waiting` until the answer begins, and for as long as there is no `operationId`. */
  state: 'waiting' | 'streaming' | 'done' | 'failed'
  /** The body so far. After a failure, what came before it. */
  text: string
  /** The first answer was lost, so `text` is the server's stored reply, which need not be the stream. */
  replayed: boolean
  /** It has `failed` because it was stopped or taken back, which is no fault to report. */
  stopped: boolean
  error: Error | undefined
}

export interface ReplyOptions {
  operationId: string | undefined
}

const WAITING: LiveReply = { state: 'waiting', text: '', replayed: false, stopped: false, error: undefined }

async function wasStopped(outbox: Outbox, operationId: string): Promise<boolean> {
  const { outcome, replacedBy, response, conflictReason } = (await outbox.receipt(operationId)) ?? {}
  if (replacedBy) return wasStopped(outbox, replacedBy)
  return outcome === 'cancelled' || response?.stream === 'stopped' || conflictReason === STOPPED_IN_DOUBT
}

/** The answer to an operation as text, which grows while it streams. */
export function liveReply(outbox: Outbox, { operationId }: ReplyOptions): Live<LiveReply, ReplyOptions> {
  const key = operationId ?? ''
  let snapshot = WAITING

  async function follow(signal: AbortSignal): Promise<void> {
    function show(change: Partial<LiveReply>): void {
      if (signal.aborted) return
      snapshot = { ...snapshot, ...change }
      listeners.notify()
    }
    try {
      const { ok, status, headers, body } = await replyOf(outbox, key, { signal })
      if (!ok) throw new HoldpostError('not_delivered', `The server answered ${status}`)
      show({ state: 'streaming', replayed: headers.get('idempotent-replayed') === 'true' })
      // A stream that fails drops what it has queued, so nothing may stand between the body and this reader.
      const decoder = new TextDecoder()
      let text = ''
      const write = (bytes: Uint8Array): void => {
        text += decoder.decode(bytes, { stream: true })
        // A listener that comes back reads from the start, and must not see the text shrink.
        if (text.length > snapshot.text.length) show({ text })
      }
      await body?.pipeTo(new WritableStream({ write }), { signal })
      show({ state: 'done' })
    } catch (error) {
      const stopped = await wasStopped(outbox, key).catch(() => false)
      show({ state: 'failed', stopped, error: error as Error })
    }
  }

  const listeners: Listeners = new Listeners(() => {
    const leaving = new AbortController()
    if (operationId && ['waiting', 'streaming'].includes(snapshot.state)) void follow(leaving.signal)
    return () => leaving.abort()
  })

  return {
    key,
    initial: WAITING,
    subscribe: listeners.subscribe,
    get: () => snapshot,
    update: (next) => demandSameKey(key, next.operationId ?? ''),
  }
}
