import type { SyncState } from '../../core/types.js'

/** How to act on your app and read it, with any browser driver. */
export interface AppDriver {
  /** Does what a person does to make one write with this text, always to the same entity. */
  save(text: string): Promise<unknown>
  /** Reloads the page, and resolves once the other functions can be called. */
  reload(): Promise<unknown>
  /** What the screen says about that entity now. */
  readScreen(): Promise<SyncState>
  /** A number that rises by one each time the server applies such a write. Do not ask through the proxy. */
  countEffects(): Promise<number>
  /** Calls this method of the page's outbox, and gives its result. */
  callOutbox(
    method: 'list' | 'receipt' | 'cancel' | 'pause' | 'resume' | 'flush',
    ...args: string[]
  ): Promise<unknown>
}
