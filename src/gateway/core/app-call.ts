import { Buffer } from 'node:buffer'
import { isWebPage } from '../../core/replies.js'
import { type Answer, asBuffer } from '../../server/core/answer.js'
import type { CookieJar } from './cookies.js'
import { headersForApp } from './headers.js'
import type { AppRequest, AppResponse, Chunks, GatewaySettings } from './ports.js'

/** The gateway gave up on an answer. The message names the limit, and may be shown to the caller. */
export class PastLimit extends Error {
  override name = 'HoldpostPastLimit'
}

/** The same path and query, with the path's last slash added or taken away. */
export function withOtherSlash(target: string): string {
  return target.replace(/\/?(?=\?|$)/, (slash) => (slash ? '' : '/'))
}

export function pathOf(target: string): string {
  return target.split('?', 1)[0] as string
}

export function holdsWebPage({ status, headers, body }: Answer): boolean {
  return isWebPage({ status, headers, body: new TextDecoder().decode(body.subarray(0, 4096)) })
}

/** Requests to the app under one deadline, which holds whether or not the app's port heeds the signal. */
export class AppCall {
  readonly #settings: GatewaySettings
  readonly #jar: CookieJar
  readonly #limitMs: number
  readonly #abort = new AbortController()
  #stopTimer = (): void => {}
  #interrupt = (_error: Error): void => {}
  #late: Error | undefined

  constructor(settings: GatewaySettings, jar: CookieJar, limitMs: number) {
    this.#settings = settings
    this.#jar = jar
    this.#limitMs = limitMs
    this.renewDeadline()
  }

  renewDeadline(): void {
    this.#stopTimer()
    this.#stopTimer = this.#settings.setTimer(() => {
      this.#late = new PastLimit(`The app did not answer within ${this.#limitMs / 1000} s.`)
      this.#interrupt(this.#late)
    }, this.#limitMs)
  }

  async send(request: AppRequest): Promise<AppResponse> {
    const path = pathOf(request.target)
    const headers = this.#jar.renew(headersForApp(request.headers), path)
    const response = await this.#inTime(() =>
      this.#settings.app.send({ ...request, headers }, this.#abort.signal),
    )
    this.#jar.take(response.cookies, path)
    return response
  }

  async *read(body: Chunks): AsyncGenerator<Uint8Array> {
    const { answerBytes } = this.#settings.limits
    const source = Symbol.asyncIterator in body ? body[Symbol.asyncIterator]() : body[Symbol.iterator]()
    for (let size = 0; ; ) {
      const { done, value } = await this.#inTime(async () => source.next())
      if (done) return
      size += value.length
      if (size > answerBytes) {
        throw new PastLimit(
          `The app's answer is over ${answerBytes} bytes. Raise the gateway's --max-answer.`,
        )
      }
      yield value
    }
  }

  async readAll(body: Chunks): Promise<Buffer> {
    const chunks: Uint8Array[] = []
    for await (const chunk of this.read(body)) chunks.push(chunk)
    return chunks.length === 1 ? asBuffer(chunks[0] as Uint8Array) : Buffer.concat(chunks)
  }

  /** Closes whatever is still open. */
  end(): void {
    this.#stopTimer()
    this.#abort.abort(null)
  }

  #inTime<Result>(start: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#late) return reject(this.#late)
      this.#interrupt = reject
      start().then(resolve, reject)
    })
  }
}
