import type { ServerResponse } from 'node:http'

/** Runs `work` while the response refuses to claim success, which only the commit may. */
export async function holdingBack<Result>(
  response: ServerResponse,
  work: () => Promise<Result>,
): Promise<Result> {
  const { writeHead } = response
  response.writeHead = ((...args: Parameters<typeof writeHead>) => {
    // Middleware may still refuse the request, as on a time-out.
    if (args[0] >= 400) return writeHead.apply(response, args)
    for (const name of ['content-length', 'etag', 'location']) response.removeHeader(name)
    throw new TypeError('A wrapped handler must return { status, json }, and not send a response itself.')
  }) as typeof writeHead
  try {
    return await work()
  } finally {
    response.writeHead = writeHead
  }
}
