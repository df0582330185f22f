import { Queue } from 'workbox-background-sync'
import { documentUrl, HEADERS } from '../requests.mjs'

// The page says when to replay: after a failure, Background Sync would wait five minutes.
const queue = new Queue('bench', { forceSyncFallback: true, onSync() {} })
let replaying

const commands = {
  push: ({ id, body }) =>
    queue.pushRequest({
      request: new Request(documentUrl(id), { method: 'PUT', headers: HEADERS, body: JSON.stringify(body) }),
    }),
  size: () => queue.size(),
  replay() {
    replaying ??= queue.replayRequests().finally(() => {
      replaying = undefined
    })
    return replaying
  },
}

addEventListener('message', (event) => {
  const { id, command, write } = event.data
  event.waitUntil(
    commands[command](write).then(
      (result) => event.source.postMessage({ id, result }),
      (error) => event.source.postMessage({ id, error: String(error) }),
    ),
  )
})
