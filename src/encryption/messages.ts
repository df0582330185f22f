/** Messages hold receipts and replies, and between processes they may rest on the disk. So they are sealed too. */
import type { Message } from '../outbox/events/messages.js'
import type { Host, HostListener } from '../outbox/ports.js'
import { encryptedName } from '../outbox/store/users.js'
import type { DataKey } from './cipher.js'
import { Chain } from './pieces.js'
import { type Bytes, decode, encode } from './values.js'

/** Who is signed in, and whether the storage opens. That concerns plain outboxes of the same name too. */
const FOR_ALL = ['user', 'opened', 'activeUserStored', 'signedOut', 'blocked']
/** What an outbox can say and hear without the secret. */
const IN_THE_CLEAR = [...FOR_ALL, 'destroyed', 'resumed', 'link']

interface Envelope extends Message {
  /** A plain outbox ignores this field, and so takes no commit or `destroy()` of another database for its own. */
  encrypted?: Message & { sealed?: ArrayBuffer[] }
}

interface MessageParts {
  user?: string
  dataKey(): DataKey | undefined
  /** This user's plain outbox has changed. */
  onPlainChange(): void
  /** A message could not be read, so the store has to be. */
  onMissed(): void
}

export function encryptedHost(host: Host, { user, dataKey, onPlainChange, onMissed }: MessageParts): Host {
  const { notes } = host
  const hear = (listener: HostListener, { encrypted, ...plain }: Envelope): void => {
    if (!encrypted) {
      if (plain.user === user && (plain.commit || plain.destroyed)) onPlainChange()
      listener.message(only(FOR_ALL, plain))
      return
    }
    const { sealed, ...clear } = encrypted
    const key = clear.user === user ? dataKey() : undefined
    const opened = sealed && key && openMessage(key, sealed)
    listener.message(opened ?? clear)
    if (sealed && key && !opened) onMissed()
  }
  return {
    join: (instanceId, listener) =>
      host.join(instanceId, { ...listener, message: (message) => hear(listener, message as Envelope) }),
    post(given, isRoutine) {
      const message = given as Message
      const encrypted = only(IN_THE_CLEAR, message)
      const key = dataKey()
      // A getter, since a lone tab drops its routine messages unread.
      if (key && Object.keys(message).some((name) => !IN_THE_CLEAR.includes(name)))
        Object.defineProperty(encrypted, 'sealed', { enumerable: true, get: () => sealMessage(key, message) })
      host.post({ ...only(FOR_ALL, message), encrypted }, isRoutine)
    },
    leave: () => host.leave(),
    whenGone: (instanceId, callback) => host.whenGone(instanceId, callback),
    seemsOnline: () => host.seemsOnline(),
    holdsWork: () => host.holdsWork(),
    notes: notes && {
      get: (key) => notes.get(encryptedName(key)),
      set: (key, text) => notes.set(encryptedName(key), text),
    },
  }
}

function only(names: string[], message: Message): Message {
  return Object.fromEntries(Object.entries(message).filter(([name]) => names.includes(name)))
}

/** A file cannot be read at once, so a message with one is left empty, and counts as missed. */
function sealMessage({ forRecords }: DataKey, message: Message): ArrayBuffer[] {
  const segments = encode(message)
  if (segments.some((segment) => segment instanceof Blob)) return []
  const chain = new Chain(forRecords, ['message', segments.length])
  return segments.map((segment) => chain.seal(segment as Bytes))
}

function openMessage({ forRecords }: DataKey, sealed: ArrayBuffer[]): Message | undefined {
  const chain = new Chain(forRecords, ['message', sealed.length])
  const segments = sealed.map((piece) => chain.unseal(piece))
  return segments.length && !segments.includes(undefined)
    ? (decode(segments as Bytes[]) as Message)
    : undefined
}
