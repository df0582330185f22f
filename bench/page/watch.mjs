export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

/** Waits for a condition without polling, which would add to the times. */
export function createWatch() {
  let next = Promise.withResolvers()
  return {
    changed() {
      next.resolve()
      next = Promise.withResolvers()
    },
    async until(condition) {
      for (;;) {
        const { promise } = next
        if (await condition()) return
        await promise
      }
    },
  }
}
