import { type Answer, answerOf } from '../../../core/answer.js'
import { describeValue, messageOf } from '../../../core/errors.js'
import type { ServerId } from '../../../core/ids.js'
import { isPlainObject, parseJson } from '../../../core/json.js'
import { createdIdOf, isServerId } from '../../../core/replies.js'
import { TASK_STATES } from '../../../core/tasks.js'
import type { Reply, TaskState } from '../../../core/types.js'
import type { Facts } from '../../../core/verdict.js'
import { withDeadline } from '../../guard/deadline.js'
import { authorise } from '../../guard/exchange.js'
import type { Classification } from '../../options.js'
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

/** Asks one of the hooks that read a reply, if the app gave it. */
function askAboutReply<Result>(
  sending: Sending,
  reply: Reply,
  name: 'classify' | 'revisionOf' | 'idOf' | 'taskState',
  allowed: string,
  isAllowed: (result: unknown) => boolean,
): Promise<Result | undefined> | undefined {
  const hook = sending.courier.settings[name]
  const call = (): unknown => hook?.({ ...reply, json: parseJson(reply.body) }, sentOperation(sending))
  return hook && (askHook(sending, name, call, allowed, isAllowed) as Promise<Result | undefined>)
}

/** Asks a hook that gives one of these words. */
function askForWord<Word extends string>(
  sending: Sending,
  reply: Reply,
  name: 'classify' | 'taskState',
  words: readonly Word[],
): Promise<Word | undefined> | undefined {
  return askAboutReply(sending, reply, name, words.join(', '), (word) => words.includes(word as Word))
}

export async function answerFor(sending: Sending, reply: Reply): Promise<Answer> {
  const { courier, item, rules } = sending
  const classified = await askForWord(sending, reply, 'classify', Object.keys(CLASSIFIED) as Classification[])
  if (classified === 'conflict' && reply.status === 412) return 'stale'
  if (classified) return CLASSIFIED[classified]
  const usual = answerOf(reply, { ...item.operation, url: item.url })
  return rules?.answerOf(reply, { ...sentOperation(sending), user: courier.settings.user }, usual) ?? usual
}

function isRevision(given: unknown): boolean {
  return isServerId(given) && /^[ -~\x80-\xff]+$/.test(`${given}`)
}

/** A reply's revision. There is none if `revisionOf` fails, since a revision is never guessed. */
export async function revisionIn(sending: Sending, reply: Reply): Promise<string | undefined> {
  try {
    const given = await askAboutReply<ServerId>(
      sending,
      reply,
      'revisionOf',
      'a string that a header can hold',
      isRevision,
    )
    return given?.toString() ?? reply.headers.etag
  } catch {}
}

/** The id that a reply names. There is none if `idOf` fails, and what uses the id then goes to review. */
export async function createdIdIn(sending: Sending, reply: Reply): Promise<ServerId | undefined> {
  try {
    const given = await askAboutReply<ServerId>(
      sending,
      reply,
      'idOf',
      'a string or a whole number',
      isServerId,
    )
    return given ?? createdIdOf(reply, sending.item.url, sending.rules)
  } catch {}
}

export async function taskStateFor(sending: Sending, reply: Reply): Promise<TaskState | undefined> {
  return askForWord(sending, reply, 'taskState', TASK_STATES)
}

export interface Confirmation {
  confirm: Facts['confirm']
  record?: Reply
  error?: string
}

export async function askConfirm(sending: Sending): Promise<Confirmation> {
  const { courier, item, signal, proof } = sending
  // The hook asks the server, which must not answer for another user.
  await authorise(courier, item.url, { signal, proof })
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
