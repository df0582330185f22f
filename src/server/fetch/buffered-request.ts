import { NO_BYTES } from '../core/answer.js'
import { type BodyLimits, collectBody } from '../core/body.js'
import { parseJson } from '../core/json.js'
import { Refusal, tooLarge } from '../core/problems.js'
import type { HeaderReader } from '../core/request-headers.js'

/**
 * A request whose body is in memory. A body that does not parse is the sender's fault, so it gives a 400:
 * the usual exception would be a 500, which a client sends again for ever.
 */
export class BufferedRequest extends Request {
  readonly buffered: Uint8Array

  constructor(url: string, method: string, headers: HeadersInit, body: Uint8Array = NO_BYTES) {
    super(url, { method, headers, body: body.length > 0 ? (body as Uint8Array<ArrayBuffer>) : null })
    this.buffered = body
  }

  override async json(): Promise<unknown> {
    return parseJson(this.buffered, Number.POSITIVE_INFINITY)
  }

  override async formData(): Promise<FormData> {
    const unread = new Response(this.buffered as Uint8Array<ArrayBuffer>, { headers: this.headers })
    return unread.formData().catch(() => {
      throw new Refusal('malformed-body', 'The body is not the form that its content type names.')
    })
  }
}

/** Below this, a body costs less to read whole than to stream. */
const SMALL_BODY_BYTES = 64 * 1024

export async function readBytes(
  request: Request,
  header: HeaderReader,
  limits: BodyLimits,
): Promise<Uint8Array> {
  if (request.bodyUsed) {
    throw new TypeError(
      'Middleware read the request body before Holdpost could. Let it read request.clone().',
    )
  }
  const bytes =
    request instanceof BufferedRequest ? request.buffered : await readStream(request, header, limits)
  if (bytes.length > limits.bytes) throw tooLarge(limits.bytes)
  return bytes
}

async function readStream(request: Request, header: HeaderReader, limits: BodyLimits): Promise<Uint8Array> {
  if (Number(header('content-length')) <= SMALL_BODY_BYTES) return new Uint8Array(await request.arrayBuffer())
  return request.body ? collectBody(chunksOf(request.body), header, limits) : NO_BYTES
}

/** Leaves the stream open when it stops early: cancelling would drop the connection before the refusal. */
async function* chunksOf(stream: ReadableStream<Uint8Array>): AsyncIterable<Uint8Array> {
  const reader = stream.getReader()
  for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value
}
