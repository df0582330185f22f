import { PROBLEM_PREFIX } from '../../protocol/problems.js'
import { REDIRECT, RESULT } from '../../protocol/tries.js'
import { type Answer, asBuffer } from '../../server/core/answer.js'
import { busy, Refusal } from '../../server/core/problems.js'
import type { GatewaySettings, WriteEvent } from './ports.js'

/** Filled in as a request is read, so that a refusal's event has what was known by then. */
export type Subject = Omit<WriteEvent, 'status' | 'result' | 'problem' | 'durationMs'>

const OWN_PROBLEM = new RegExp(`^\\{"type":"${PROBLEM_PREFIX}([a-z-]+)"`)

export function problemIn({ status, body }: Answer): string | undefined {
  return status >= 400 ? OWN_PROBLEM.exec(asBuffer(body).toString('latin1', 0, 80))?.[1] : undefined
}

export function report(
  { onEvent, now }: GatewaySettings,
  subject: Subject,
  answer: Answer,
  startedAt: number,
): void {
  const { headers } = answer
  const status = Number(headers[REDIRECT] ?? answer.status)
  onEvent({
    ...subject,
    status,
    result: headers[RESULT],
    problem: problemIn(answer),
    durationMs: now() - startedAt,
  })
}

/** For an error that came before anything was forwarded. Its message goes to the log, and not to the caller. */
export function answerOfError({ onEvent }: GatewaySettings, error: unknown): Answer {
  if (error instanceof Refusal) return error.answer
  onEvent({ type: 'warning', message: 'The database or the spool failed, so writes wait.', error })
  return busy('The gateway cannot store it now.').answer
}
