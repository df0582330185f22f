/** The work that every contender gets. The page, the server and the runner all read it from here. */
import { prose } from './prose.mjs'

export const BODY_BYTES = 1024
export const LATENCY_MS = 50
/** 400 kbit/s each way. */
export const WEAK_LINK = { bytesPerSecond: 50_000, roundTripMs: 400 }
export const FLAPPING = { upMs: 5000, periodMs: 20_000 }
/** 1.6 Mbit/s. It checks what was tuned on the first, and nothing is tuned on it. */
export const SECOND_LINK = { bytesPerSecond: 200_000, roundTripMs: 150 }
export const DROPS = { meanUpMs: 5000, meanDownMs: 1000 }
export const ENTITIES = 100
export const USER = 'bench'
export const AUTHORIZATION = `Bearer ${USER}`

const EMPTY_BODY_BYTES = JSON.stringify({ title: '', text: '' }).length

export const documentIdOf = (number, entities) => `document-${number % entities}`

/** A write's title is its number, by which the server's log knows it. */
export function writeAt(number, entities) {
  const title = String(number)
  const text = prose(number, BODY_BYTES - EMPTY_BODY_BYTES - title.length)
  return { id: documentIdOf(number, entities), body: { title, text } }
}

export const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index)

/** Tells writes from probes and from Replicache's pull, which is a POST too. */
export const isWriteRequest = (method, url) =>
  method === 'PUT' || (method === 'POST' && !url.endsWith('/pull'))
