import { type Answer, answerOf } from '../../../core/answer.js'
import { describeValue, messageOf } from '../../../core/errors.js'
import type { ServerId } from '../../../core/ids.js'
import { isPlainObject, parseJson } from '../../../core/json.js'
import { createdIdOf, isServerId } from '../../../core/replies.js'
import { TASK_STATES } from '../../../core/tasks.js'
import type { ParsedReply, Reply, TaskState } from '../../../core/types.js'
import type { Facts } from '../../../core/verdict.js'
import { withDeadline } from '../../guard/deadline.js'
import { authorise } from '../../guard/exchange.js'
import type { Awaitable, Classification } from '../../options.js'
import { type Sending, sentOperation } from '../sending/sending.js'

const CLASSIFIED: Record<Classification, Answer> = {
  committed: 'success',
  retry: 'later',
  lost: 'server_error',
  sign_in: 'unauthenticated',
  conflict: 'conflict',
  rejected: 'refused',
}

/** Awaits a hook, which may also give nothing. One that throws, hangs or gives a wrong thing shows in `status.problem`, and is never a verdict. */
export async function askHook<Result>(
  { courier, signal }: Sending,
  name: string,
  call: () => Result | Promise<Result>,
  allowed: string,
  isAllowed: (result: unknown) => boolean,
): Promise<NonNullable<Result> | undefined> {
  const { settings, ports, notifier } = courier
  try {
    // An answer that has come is judged even while the outbox closes.
    const lasting = signal.aborted ? new AbortController().signal : signal
    const result = await withDeadline(
      { clock: ports.clock, timeoutMs: settings.timeoutMs, signal: lasting },
      call,
    )
    if (result != null && !isAllowed(result))
      throw new Error(`it gave ${describeValue(result)}, not ${allowed}`)
    notifier.report(name)
    return result ?? undefined
  } catch (error) {
    const message = `The ${name} option failed: ${messageOf(error)}`
    if (!signal.aborted) notifier.report(name, message)
    throw new Error(message)
  }
}

function parsed(reply: Reply): ParsedReply {
  return { ...reply, json: parseJson(reply.body) }
}

export async function answerFor(sending: Sending, reply: Reply): Promise<Answer> {
  const { settings } = sending.courier
  const { operation, url } = sending.item
  const { classify, user } = settings
  const classified =
    classify &&
    (await askHook(
      sending,
      'classify',
      () => classify(parsed(reply), sentOperation(sending)),
      Object.keys(CLASSIFIED).join(', '),
      (result) => typeof result === 'string' && Object.hasOwn(CLASSIFIED, result),
    ))
  if (classified === 'conflict' && reply.status === 412) return 'stale'

  if (classified) return CLASSIFIED[classified]
  const usual = answerOf(reply, { ...operation, url })
  return sending.rules?.answerOf(reply, { ...sentOperation(sending), user }, usual) ?? usual
}

function isRevision(given: unknown): boolean {
  return isServerId(given) && /^[ -~\x80-\xff]+$/.test(`${given}`)
}

/** Nothing, if the hook fails: a revision is never guessed. */
export async function revisionIn(sending: Sending, reply: Reply): Promise<string | undefined> {
  const { revisionOf } = sending.courier.settings
  if (!revisionOf) return reply.headers.etag
  const call = (): unknown => revisionOf(parsed(reply), sentOperation(sending))
  return askHook(sending, 'revisionOf', call, 'a string that a header can hold', isRevision).then(
    (revision) => (revision === undefined ? reply.headers.etag : String(revision)),
    () => undefined,
  )
}

/** Nothing, if the hook fails: what uses the id then goes to review. */
export async function createdIdIn(sending: Sending, reply: Reply): Promise<ServerId | undefined> {
  const { idOf } = sending.courier.settings
  const call = (): ReturnType<NonNullable<typeof idOf>> => idOf?.(parsed(reply), sentOperation(sending))
  try {
    const id = idOf && (await askHook(sending, 'idOf', call, 'a string or a whole number', isServerId))
    return id ?? createdIdOf(reply, sending.item.url, sending.rules)
  } catch {
    return undefined
  }
}

export async function taskStateFor(sending: Sending, reply: Reply): Promise<TaskState | undefined> {
  const { taskState } = sending.courier.settings
  const call = (): Awaitable<TaskState | undefined> => taskState?.(parsed(reply), sentOperation(sending))
  return (
    taskState &&
    askHook(sending, 'taskState', call, TASK_STATES.join(', '), (state) =>
      TASK_STATES.includes(state as TaskState),
    )
  )
}

export interface Confirmation {
  confirm: Facts['confirm']
  record?: Reply
  error?: string
}

export async function askConfirm(sending: Sending): Promise<Confirmation> {
  const { courier, item, signal } = sending
  // The hook asks the server, which must not answer for another user.
  await authorise(courier, item.url, { signal, proof: 'client' })
  try {
    const call = (): unknown => courier.settings.confirm?.(sentOperation(sending))
    const isAllowed = (result: unknown): boolean => typeof result === 'boolean' || isPlainObject(result)
    const result = await askHook(sending, 'confirm', call, 'true, false or the record', isAllowed)
    if (!result) return { confirm: result === false ? 'no' : 'unknown' }
    const record = result === true ? undefined : { status: 200, headers: {}, body: JSON.stringify(result) }
    return { confirm: 'yes', record }
  } catch (error) {
    signal.throwIfAborted()
    return { confirm: 'failed', error: messageOf(error) }
  }
}
