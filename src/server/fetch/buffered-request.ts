import { NO_BYTES } from '../core/answer.js'
import { type BodyLimits, collectBody } from '../core/body.js'
import { tooLarge } from '../core/problems.js'
import type { HeaderReader } from '../core/request-headers.js'

/** A request that keeps its bytes, so that reading it needs no stream. */
export class BufferedRequest extends Request {
  readonly buffered: Uint8Array

  constructor(url: string, method: string, headers: HeadersInit, body: Uint8Array = NO_BYTES) {
    super(url, { method, headers, body: body.length > 0 ? (body as Uint8Array<ArrayBuffer>) : null })
    this.buffered = body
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
