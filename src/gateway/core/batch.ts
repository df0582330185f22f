import { BATCH_HEADERS } from '../../protocol/endpoint.js'
import { TRY } from '../../protocol/tries.js'
import { type Answer, isWholeSuccess } from '../../server/core/answer.js'
import {
  onLeadersRevision,
  parseOperation,
  parseTarget,
  type RawOperation,
} from '../../server/core/envelope.js'
import { Refusal } from '../../server/core/problems.js'
import { pathOf } from './app-call.js'
import { ANY_ORIGIN, type Attempt, batchedAttempt, nameFor, parseTryName } from './attempt.js'
import { isBatchTarget, mayOverrideMethod, stopsBatch } from './batch-rules.js'
import { answerOfError, problemIn, report, type Subject } from './events.js'
import { callerHeaders } from './headers.js'
import type { GatewaySettings, HeaderMap } from './ports.js'
import { type Forwarded, isForwarded, type Tries } from './tries.js'
import type { Caller } from './users.js'

const OPERATION_HEADERS = [...BATCH_HEADERS, TRY]

interface Turn {
  index: number
  subject: Subject
  startedAt: number
}

/** One pass over an envelope's operations, one after another. */
export class Batch {
  readonly #settings: GatewaySettings
  readonly #tries: Tries
  readonly #caller: Caller
  readonly #inherited: HeaderMap
  readonly #operations: RawOperation[]
  readonly #answers: (Answer | null)[]
  readonly #endedLanes = new Set<number>()
  /** The last operation that was forwarded, whose result waits for the next one's commit. */
  #held: { turn: Turn; forwarded: Forwarded } | undefined
  #isStopped = false
  #answerBytes = 0

  constructor(
    settings: GatewaySettings,
    tries: Tries,
    caller: Caller,
    headers: HeaderMap,
    operations: RawOperation[],
  ) {
    this.#settings = settings
    this.#tries = tries
    this.#caller = caller
    this.#inherited = callerHeaders(headers)
    this.#operations = operations
    this.#answers = operations.map(() => null)
  }

  /** Never rejects. */
  async run(): Promise<(Answer | null)[]> {
    const { now, limits, isClosing } = this.#settings
    const stopAt = now() + limits.batchMs
    for (const [index, { lane }] of this.#operations.entries()) {
      if (this.#endedLanes.has(lane)) continue
      await this.#serve(index)
      if (this.#isStopped || isClosing?.() || now() >= stopAt || this.#answerBytes > limits.batchBytes) break
    }
    await this.#keepHeld()
    return this.#answers
  }

  async #serve(index: number): Promise<void> {
    const subject: Subject = { type: 'write', user: this.#caller.user, batched: true }
    const turn = { index, subject, startedAt: this.#settings.now() }
    let taken: Answer | Forwarded | undefined
    try {
      taken = await this.#tries.take(this.#admit(index, subject), this.#held?.forwarded)
    } catch (error) {
      taken = answerOfError(this.#settings, error)
    }
    await this.#keepHeld()
    if (!taken) this.#isStopped = true
    else if (isForwarded(taken)) {
      this.#held = { turn, forwarded: taken }
      this.#hear(index, taken.answer)
    } else if (!this.#isStopped) {
      this.#hear(index, taken)
      report(this.#settings, subject, taken, turn.startedAt)
    }
  }

  #hear(index: number, answer: Answer): void {
    this.#answerBytes += this.#answers[index] ? 0 : answer.body.length
    this.#answers[index] = answer
    this.#isStopped ||= stopsBatch(answer) || problemIn(answer) === 'key-running'
    if (!isWholeSuccess(answer)) this.#endedLanes.add((this.#operations[index] as RawOperation).lane)
  }

  async #keepHeld(): Promise<void> {
    if (!this.#held) return
    const { turn, forwarded } = this.#held
    this.#held = undefined
    const answer = await this.#tries.keep(forwarded)
    this.#hear(turn.index, answer)
    report(this.#settings, turn.subject, answer, turn.startedAt)
  }

  #admit(index: number, subject: Subject): Attempt {
    const operation = parseOperation(this.#operations[index] as RawOperation, OPERATION_HEADERS)
    const { method, body = '', headers: own } = operation
    if (!(TRY in own)) throw new Refusal('not-batchable', `An operation in a gateway's batch needs a ${TRY}.`)
    const name = parseTryName(own)
    Object.assign(subject, { key: name.key, try: name.number })
    const url = parseTarget(operation.url, ANY_ORIGIN)
    const target = url.pathname + url.search
    if (!isBatchTarget(this.#settings.routes, method, target)) {
      throw new Refusal('not-batchable', 'No route that takes batches is sure to get this method and URL.')
    }
    Object.assign(subject, { method, path: pathOf(target) })
    if (mayOverrideMethod(body, own['content-type'])) {
      throw new Refusal('not-batchable', 'The body may hold a _method, which could lead to another route.')
    }
    const conditioned = onLeadersRevision(operation, index, this.#operations, this.#answers) ?? own
    // A browser always sends `Accept`, and some frameworks answer otherwise without it.
    const headers = { accept: '*/*', ...this.#inherited, ...conditioned }
    return batchedAttempt(nameFor(this.#caller, name), { method, target, headers }, body)
  }
}
