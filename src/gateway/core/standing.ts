import type { Answer } from '../../server/core/answer.js'
import { problem } from '../../server/core/problems.js'
import type { NamedTry } from './attempt.js'
import { FORGOTTEN, marked, outcomeUnknown } from './results.js'
import type { KeyRecord, KeyState, TryRecord } from './store.js'

/** Where a try stands, by its key's record. */
export type Standing =
  | { is: 'refused'; answer: Answer }
  | { is: 'stored'; entry: TryRecord }
  /** This try runs, or a lower one does. */
  | { is: 'running'; entry: TryRecord }
  | { is: 'free' }

/** Why nothing may be stored, read or forwarded under this key, if anything speaks against it. */
export function refusalOfKey({ record, floor }: KeyState, { send, caller }: NamedTry): Answer | undefined {
  if (!record) return send && send.number <= floor ? outcomeUnknown(FORGOTTEN) : undefined
  // Anyone can send `X-Forwarded-Host`, so that header alone opens no other site's results.
  if (record.via !== caller.via) return outcomeUnknown('Its key first came with another Host header.')
  return undefined
}

/** A cancel has no fingerprint, and matches every request. */
export function standingOf(state: KeyState, named: NamedTry & { fingerprint?: string }): Standing {
  const refusal = refusalOfKey(state, named)
  if (refusal) return { is: 'refused', answer: refusal }
  const { tries = [], isClosed = false, highest = 0 } = state.record ?? {}
  const own = tries.find(({ number }) => number === named.number)
  if (own && own.fingerprint !== (named.fingerprint ?? own.fingerprint)) {
    return {
      is: 'refused',
      answer: problem('key-reused', 'This try first came with another method, URL or body.'),
    }
  }
  if (own) return { is: own.parts > 0 ? 'stored' : 'running', entry: own }
  if (isClosed) {
    const answer = problem('cancelled', 'This try was not forwarded, and never will be.')
    return { is: 'refused', answer: marked(answer, 'replayed') }
  }
  if (named.number < highest) return { is: 'refused', answer: outcomeUnknown('A later try has begun.') }
  const running = runningTry(state.record)
  return running ? { is: 'running', entry: running } : { is: 'free' }
}

export function runningTry(record: KeyRecord | undefined): TryRecord | undefined {
  return record?.tries.find(({ parts }) => parts === 0)
}

export function recordFor({ record }: KeyState, { caller, send }: NamedTry): KeyRecord {
  const known = record ?? { via: caller.via, touchedAt: 0, highest: 0, isClosed: false, tries: [] }
  return { ...known, send: known.send ?? send }
}
