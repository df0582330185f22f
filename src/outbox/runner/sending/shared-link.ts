/** The requests that are sending a sizeable body, and so slow each other down. */
export class SharedLink {
  readonly #uploads = new Set<{ mostAtOnce: number }>()

  /** `mayGoOn` tells, each time that the upload's own time is up, whether others have used that time. */
  async carry<Result>(upload: (mayGoOn: () => boolean) => Promise<Result>): Promise<Result> {
    const own = { mostAtOnce: 0 }
    this.#uploads.add(own)
    for (const each of this.#uploads) each.mostAtOnce = Math.max(each.mostAtOnce, this.#uploads.size)
    let turns = 0
    try {
      return await upload(() => ++turns < own.mostAtOnce)
    } finally {
      this.#uploads.delete(own)
    }
  }
}
