import { giveUp, refetchPatiently } from '../../agent/refetch.js'
import { ignore } from '../../core/errors.js'
import type { Outbox } from '../../outbox/api.js'
import { extensionOf } from '../../outbox/extension.js'
import { RENEW_MS } from '../../outbox/runner/lease.js'
import type { ChatHost } from './conversation.js'
import type { StoredChat } from './stored-chat.js'

/** Tells when a stored chat may have changed, and fetches the cut answers of its host again. */
export class Watcher {
  readonly #outbox: Outbox
  readonly #stored: StoredChat
  readonly #onChange: () => void
  readonly #stopping = new AbortController()
  readonly #watched = new Set<string>()
  readonly #refetching = new Set<string>()
  #stopTimer: () => void = ignore

  constructor(outbox: Outbox, stored: StoredChat, onChange: () => void) {
    this.#outbox = outbox
    this.#stored = stored
    this.#onChange = onChange
    const { commits, closing } = extensionOf(outbox)
    this.#untilStopped(
      outbox.subscribe(({ entityIds }) => entityIds?.includes(stored.entityId) !== false && onChange()),
    )
    // The pieces of a stream are stored without naming its entity.
    this.#untilStopped(
      commits.listen(
        ({ changed, renamed }) => (renamed.length || (changed && stored.latest.isStreaming)) && onChange(),
      ),
    )
    this.#untilStopped(() => this.#stopTimer())
    closing.addEventListener('abort', onChange, { signal: this.#stopping.signal })
  }

  stop(): void {
    this.#stopping.abort()
  }

  /** Follows what the latest update has shown. */
  follow(host: ChatHost): void {
    const { ports } = extensionOf(this.#outbox)
    const stored = this.#stored
    const { turns, entries } = stored.conversation
    for (const { outbox } of [
      ...turns.flatMap((turn) => turn.host ?? []),
      ...entries.flatMap(({ runners }) => runners ?? []),
    ]) {
      if (outbox === host.outbox || this.#watched.has(outbox)) continue
      this.#watched.add(outbox)
      const onGone = (): void => {
        stored.gone.add(outbox)
        this.#onChange()
      }
      this.#untilStopped(ports.host.whenGone(outbox, onGone))
    }
    // The timer notices a reader that has frozen.
    this.#stopTimer()
    if (stored.latest.isStreaming) this.#stopTimer = ports.clock.after(RENEW_MS, this.#onChange)

    for (const turn of turns) {
      const refetch =
        turn.host?.chat === host.chat && !this.#refetching.has(turn.id) && stored.refetchOf(turn)
      if (!refetch) continue
      this.#refetching.add(turn.id)
      refetchPatiently(this.#outbox, refetch, this.#stopping.signal)
        .then((hasChanged) => (hasChanged ? undefined : giveUp(this.#outbox, refetch.receipt)))
        .finally(() => this.#refetching.delete(turn.id))
        .then(this.#onChange, ignore)
    }
  }

  #untilStopped(stop: () => void): void {
    this.#stopping.signal.addEventListener('abort', stop)
  }
}
