/** Lets one holder at a time use the connection, in the order of asking. */
export class Turns {
  #last: Promise<void> = Promise.resolve()

  /** Resolves with the function that ends the turn. */
  take(): Promise<() => void> {
    const previous = this.#last
    let end: () => void
    this.#last = new Promise((resolve) => {
      end = resolve
    })
    return previous.then(() => end)
  }

  async run<Result>(work: () => Result): Promise<Result> {
    const end = await this.take()
    try {
      return work()
    } finally {
      end()
    }
  }
}
