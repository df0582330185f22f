/** Lets a part tell those above it of something, without knowing them. */
export class Emitter<Value = void> {
  readonly #listeners = new Set<(value: Value) => void>()

  /** Adds a listener, and gives the function that removes it. */
  listen(listener: (value: Value) => void): () => void {
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }

  emit(value: Value): void {
    for (const listener of this.#listeners) listener(value)
  }
}
