import { useEffect, useMemo, useRef, useSyncExternalStore } from 'react'
import type { Change, Outbox } from '../index.js'

export interface LiveRead<Result> {
  /** Names what is read. A result is never shown under another key. */
  key: string
  /** When one of these changes, the last result stays until the next is there. */
  inputs: unknown[]
  /** Gives `previous` itself when nothing changed. */
  read(previous: Result | undefined): Promise<Result>
  concerns(change: Change, current: Result | undefined): boolean
}

function createReader<Result>(outbox: Outbox, latest: { current: LiveRead<Result> }, key: string) {
  let result: Result | undefined
  let failure: { error: unknown } | undefined
  let notify: (() => void) | undefined
  let reading = false
  let stale = false

  // One read at a time: results cannot overtake each other, and a burst of changes costs two reads.
  async function refresh(): Promise<void> {
    stale = true
    if (reading) return
    reading = true
    while (stale && notify && latest.current.key === key) {
      stale = false
      try {
        result = await latest.current.read(result)
        failure = undefined
      } catch (error) {
        failure = { error }
      }
      notify?.()
    }
    reading = false
  }

  return {
    refresh,
    subscribe(listener: () => void): () => void {
      notify = listener
      const unsubscribe = outbox.subscribe((change) => {
        if (latest.current.concerns(change, result)) void refresh()
      })
      return () => {
        notify = undefined
        unsubscribe()
      }
    },
    snapshot(): Result | undefined {
      if (failure) throw failure.error
      return result
    },
  }
}

const nothingOnTheServer = (): undefined => undefined

/** Follows a read from storage. A failed read goes to the nearest error boundary. */
export function useLiveRead<Result>(outbox: Outbox, live: LiveRead<Result>): Result | undefined {
  const latest = useRef(live)
  useEffect(() => {
    latest.current = live
  })
  const reader = useMemo(() => createReader(outbox, latest, live.key), [outbox, live.key])
  const result = useSyncExternalStore(reader.subscribe, reader.snapshot, nothingOnTheServer)
  useEffect(() => void reader.refresh(), [reader, ...live.inputs])
  return result
}
