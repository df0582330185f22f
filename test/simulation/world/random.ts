/** A seeded source of choices (mulberry32). */
export class Random {
  #state: number

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x85ebca6b) ^ 0x2545f491
  }

  /** From 0 up to 1. */
  next(): number {
    this.#state = (this.#state + 0x6d2b79f5) | 0
    let mixed = Math.imul(this.#state ^ (this.#state >>> 15), this.#state | 1)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61)
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }

  chance(probability: number): boolean {
    return this.next() < probability
  }

  /** Both ends are included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1))
  }

  /** Each order of magnitude is as likely as the next, so races and long waits both come up. */
  duration(leastMs: number, mostMs: number): number {
    return Math.floor(leastMs * (mostMs / leastMs) ** this.next())
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[Math.floor(this.next() * items.length)] as Item
  }

  uuid(): string {
    const hex = () => (this.next() * 2 ** 32 + 2 ** 32).toString(16).slice(1)
    const [a, b] = [hex(), hex()]
    return `${hex()}-${a.slice(4)}-${a.slice(0, 4)}-${b.slice(4)}-${b.slice(0, 4)}${hex()}`
  }
}
