import { type Answer, answerWith, isSuccess, NO_BYTES } from './answer.js'

/** Headers that describe the stored body, and not the stream that goes in its place. */
const BODY_HEADER = /^content-(?:type|encoding|language|disposition|digest)$/

/**
 * Starts the long work of a reply that has committed. If it cannot start, the caller gets the stored
 * reply, because an error status would say that the write had failed.
 */
export async function startStream(stored: Answer, report: (error: unknown) => void): Promise<Answer> {
  const { startStream: start, ...answer } = stored
  if (!start) return stored
  try {
    const response = await start()
    if (!isSuccess(response?.status) || response.body === undefined) {
      await response?.body?.cancel()
      throw new TypeError(`\`stream\` must give a Response with a 2xx status, but gave ${response?.status}.`)
    }
    const streamed = answerWith(response.status, response.headers, NO_BYTES)
    // `fetch` unpacks a body and leaves this header on it.
    if (response.url) delete streamed.headers['content-encoding']
    const kept = Object.entries(answer.headers).filter(([name]) => !BODY_HEADER.test(name))
    // The ETag of a stream is not the revision of the write.
    delete streamed.headers.etag
    return {
      ...streamed,
      headers: unbuffered({ ...streamed.headers, ...Object.fromEntries(kept) }),
      cookies: [...(answer.cookies ?? []), ...(streamed.cookies ?? [])],
      stream: response.body ? reportingErrors(response.body, report) : undefined,
    }
  } catch (error) {
    report(error)
    return answer
  }
}

/** A batch answers with the stored reply. The long work still runs, and its output is read and dropped. */
export async function drainStream(stored: Answer, report: (error: unknown) => void): Promise<void> {
  const { stream } = await startStream(stored, report)
  // `startStream` reports a body that breaks.
  await stream?.pipeTo(new WritableStream()).catch(() => {})
}

/** Without these, nginx and compressing middleware hold the pieces back until the stream ends. */
function unbuffered(headers: Answer['headers']): Answer['headers'] {
  const rules = headers['cache-control']
  return {
    'x-accel-buffering': 'no',
    ...headers,
    'cache-control': rules ? `${rules}, no-transform` : 'no-transform',
  }
}

function reportingErrors(
  body: ReadableStream<Uint8Array>,
  report: (error: unknown) => void,
): ReadableStream<Uint8Array> {
  const reader = body.getReader()
  reader.closed.catch(report)
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await reader.read()
      if (done) controller.close()
      else controller.enqueue(value)
    },
    cancel: (reason) => reader.cancel(reason),
  })
}
