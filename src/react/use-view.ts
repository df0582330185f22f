import type { Outbox } from '../index.js'
import { type LiveRead, useLiveRead } from './use-live-read.js'

interface Computed<Result> {
  result: Result
  /** Empty, and made before the server's data was there. */
  isProvisional: boolean
}

/** A live read over server data. Data that has just arrived is never shown as "there is nothing". */
export function useView<Result>(
  outbox: Outbox,
  live: LiveRead<Result> & { hasData: boolean; isEmpty(result: Result): boolean },
): Result | undefined {
  const computed = useLiveRead<Computed<Result>>(outbox, {
    ...live,
    async read(previous) {
      const result = await live.read(previous?.result)
      const isProvisional = !live.hasData && live.isEmpty(result)
      return previous?.result === result && previous.isProvisional === isProvisional
        ? previous
        : { result, isProvisional }
    },
    concerns: (change, current) => live.concerns(change, current?.result),
  })
  return computed?.isProvisional && live.hasData ? undefined : computed?.result
}
