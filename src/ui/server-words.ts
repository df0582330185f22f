import { wordsInDialect } from '../core/dialect-rules.js'
import { explain } from '../core/replies.js'
import type { Reply } from '../index.js'
import type { Strings } from './strings/strings.js'

/** A Holdpost server's stock words for these say no more than the translated cause does. */
const STOCK_PROBLEM = /"urn:holdpost:problem:(conflict|outcome-unknown|superseded|cancelled)"/

/** What the server said for people to read, if anything. */
export function serverWords(reply: Reply): string | undefined {
  if (typeof reply.body !== 'string' || STOCK_PROBLEM.test(reply.body)) return undefined
  const words = explain(reply, { wordsIn: wordsInDialect })
  return words === explain({ ...reply, body: '' }, { wordsIn: wordsInDialect }) ? undefined : words
}

/** What a refusal's status tells a person. A proxy's refusal comes with nothing else. */
export function statusWordsOf(reply: Reply | undefined, strings: Strings): string | undefined {
  if (reply?.status === 413) return strings.tooLarge
  const isBare = reply && reply.status >= 400 && ![409, 412].includes(reply.status) && !serverWords(reply)
  return isBare ? `HTTP ${reply.status}` : undefined
}
