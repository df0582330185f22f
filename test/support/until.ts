import { setTimeout as pause } from 'node:timers/promises'

type Falsy = false | 0 | '' | null | undefined

/** Asks again and again until the answer is truthy, and gives it. The time-out only ends a hang. */
export async function until<Value>(
  condition: () => Value | Falsy | Promise<Value | Falsy>,
  timeoutMs = 45_000,
): Promise<Value> {
  const deadline = performance.now() + timeoutMs
  do {
    const answer = await condition()
    if (answer) return answer
    await pause(20)
  } while (performance.now() < deadline)
  throw new Error(`Still false after ${timeoutMs} ms: ${condition}`)
}
