/** The work that every contender gets. The page, the server and the runner all read it from here. */

export const BODY_BYTES = 1024
export const LATENCY_MS = 50
export const ENTITIES = 100
export const USER = 'bench'
export const AUTHORIZATION = `Bearer ${USER}`

const ALPHABET = 'abcdefghijklmnopqrstuvwxyz      '
const EMPTY_BODY_BYTES = JSON.stringify({ title: '', text: '' }).length

/** Differs for each seed, so that no storage layer can compress the bodies away. */
function noise(seed, length) {
  let state = Math.imul(seed + 1, 0x9e3779b1)
  const codes = []
  while (codes.length < length) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0
    codes.push(ALPHABET.charCodeAt(state >>> 27))
  }
  return String.fromCharCode(...codes)
}

export const documentIdOf = (number, entities) => `document-${number % entities}`

/** A write's title is its number, by which the server's log knows it. */
export function writeAt(number, entities) {
  const title = String(number)
  const text = noise(number, BODY_BYTES - EMPTY_BODY_BYTES - title.length)
  return { id: documentIdOf(number, entities), body: { title, text } }
}

export const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index)

/** Tells writes from probes and from Replicache's pull, which is a POST too. */
export const isWriteRequest = (method, url) =>
  method === 'PUT' || (method === 'POST' && !url.endsWith('/pull'))
