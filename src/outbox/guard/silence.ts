import { originOf } from '../../core/urls.js'
import type { Settings } from '../settings.js'
import type { Guard } from './guard.js'

export interface Listener {
  settings: Pick<Settings, 'timeoutMs' | 'silenceMs'>
  guard: Pick<Guard, 'ping'>
}

/** A deadline's `isExtended` for one silence of a stream: it may last `silenceMs`, while the origin answers pings. */
export function whileOriginLives({ settings, guard }: Listener, url: string): () => boolean {
  let silentMs = 0
  return () => {
    void guard.ping(originOf(url)).then((lives) => {
      if (!lives) silentMs = Infinity
    })
    silentMs += settings.timeoutMs
    return silentMs < settings.silenceMs
  }
}
