interface Event {
  at: number
  order: number
  callback: (() => void) | undefined
}

const isBefore = (a: Event, b: Event) => a.at < b.at || (a.at === b.at && a.order < b.order)

/** The one virtual clock. An event and every promise that it settles end before the next event begins. */
export class Scheduler {
  now = 0
  steps = 0
  /** Sorted with the next event last. */
  readonly #events: Event[] = []
  #order = 0

  /** Gives a function that calls the event off. */
  after(delayMs: number, callback: () => void): () => void {
    const events = this.#events
    const event: Event = { at: this.now + Math.max(0, Math.ceil(delayMs)), order: this.#order++, callback }
    let at = events.length
    for (; at > 0 && isBefore(events[at - 1] as Event, event); at--) events[at] = events[at - 1] as Event
    events[at] = event
    return () => {
      event.callback = undefined
    }
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, resolve))
  }

  /** Runs events until `isOver` or until there are none. */
  run(isOver: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const settled = Promise.resolve()
      // A tick that a microtask asks for runs once no microtask is left.
      const stepWhenQuiet = () => process.nextTick(step)
      const step = () => {
        let event = this.#events.pop()
        while (event && !event.callback) event = this.#events.pop()
        if (!event || isOver()) return resolve()
        this.now = event.at
        this.steps++
        try {
          event.callback?.()
          settled.then(stepWhenQuiet)
        } catch (error) {
          reject(error)
        }
      }
      settled.then(stepWhenQuiet)
    })
  }
}
