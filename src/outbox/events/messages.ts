import type { Reply, Status } from '../../core/types.js'
import type { Host } from '../ports.js'
import type { Commit } from './notifier.js'

/** What outboxes of one name tell each other. Each is a hint: the store has the truth. */
export interface Message {
  user?: string
  commit?: Commit
  link?: Status['link']
  /** Someone has just opened this name as `user`. */
  opened?: true
  /** The stored record of who is active has changed in this user's favour. */
  activeUserStored?: true
  signedOut?: true
  destroyed?: true
  /** An outbox cannot open its storage. */
  blocked?: true
  /** The whole reply for a `fetch` caller in another tab, where the store keeps less of it. */
  reply?: [operationId: string, reply: Reply]
  /** A `fetch` caller still waits for this operation, and its server lives. */
  awaited?: string
  resumed?: true
  abort?: string
}

export type Post = (message: Message) => void

export function postAs(user: Message['user'], host: Pick<Host, 'post'>): Post {
  return (message) => host.post({ user, ...message }, !!message.commit)
}
