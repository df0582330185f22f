import type { Operation } from '../index.js'
import type { Strings } from './strings/strings.js'

/** Why an operation has not gone: what it waits for, and how its last attempt failed. */
export function reasonsOf({ waitingFor, lastFailure }: Operation, strings: Strings): string[] {
  const failure =
    lastFailure?.cause !== waitingFor?.cause && lastFailure && strings.failures[lastFailure.cause]
  // A row gives the time of the next try.
  const wait = waitingFor && waitingFor.cause !== 'retry' && strings.waits[waitingFor.cause]
  return [failure, wait].filter((reason) => typeof reason === 'string')
}
