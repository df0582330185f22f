import type { Settings } from './options.js'
import { Refusal } from './problems.js'

/** Rejects with a `timeout` problem if the work is late. The work itself goes on. */
export function within<Result>(
  { setTimer }: Pick<Settings<unknown>, 'setTimer'>,
  limitMs: number,
  what: string,
  work: Promise<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    const stop = setTimer(() => reject(new Refusal('timeout', `${what} took over ${limitMs} ms.`)), limitMs)
    work.then(
      (result) => {
        stop()
        resolve(result)
      },
      (error) => {
        stop()
        reject(error)
      },
    )
  })
}
