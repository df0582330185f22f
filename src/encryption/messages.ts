/** A plain and an encrypted outbox of one name share a channel. Messages never rest on the disk, and are not sealed. */
import type { Message } from '../outbox/events/messages.js'
import type { Host } from '../outbox/ports.js'
import { encryptedName } from '../outbox/store/users.js'

interface Envelope extends Message {
  /** A plain outbox ignores this field, and so takes no commit or `destroy()` of another database for its own. */
  encrypted?: Message
}

/** Who is signed in, and whether the storage opens: that concerns both kinds. */
function forBothKinds({ user, opened, activeUserStored, signedOut, blocked }: Message): Message {
  return { user, opened, activeUserStored, signedOut, blocked }
}

export function encryptedHost(
  host: Host,
  isUnlocked: () => boolean,
  onPlainMessage: (message: Message) => void,
): Host {
  const { notes } = host
  return {
    join: (instanceId, listener) =>
      host.join(instanceId, {
        ...listener,
        message(given) {
          const envelope = given as Envelope
          if (!envelope.encrypted) onPlainMessage(envelope)
          const message = envelope.encrypted ?? forBothKinds(envelope)
          // Commits hold receipts, and would make `status` ready behind the prompt for the secret.
          listener.message(isUnlocked() ? message : { ...message, commit: undefined })
        },
      }),
    post: (message, isRoutine) =>
      host.post({ ...forBothKinds(message as Message), encrypted: message }, isRoutine),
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
