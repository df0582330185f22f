type Listener = () => void

class Signal {
  aborted = false
  reason: unknown
  onabort?: Listener
  readonly listeners = new Set<Listener>()

  throwIfAborted(): void {
    if (this.aborted) throw this.reason
  }

  addEventListener(_type: 'abort', listener: Listener): void {
    this.listeners.add(listener)
  }

  removeEventListener(_type: 'abort', listener: Listener): void {
    this.listeners.delete(listener)
  }
}

/** Node's own takes a twentieth of a seed's time, most of it to make each signal transferable. */
export class QuickAbortController {
  readonly signal = new Signal()

  abort(reason: unknown = new DOMException('This operation was aborted', 'AbortError')): void {
    const { signal } = this
    if (signal.aborted) return
    signal.aborted = true
    signal.reason = reason
    signal.onabort?.()
    for (const listener of signal.listeners) listener.call(signal)
  }
}
