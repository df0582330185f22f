import { createOutbox } from 'holdpost'
import { encryptWith } from 'holdpost/encryption'
import { upload, uploads } from 'holdpost/uploads'
import { AUTHORIZATION, USER } from '../../workload.mjs'
import { watchLongTasks } from '../activity.mjs'
import { actionsOf } from '../outbox-actions.mjs'
import { sleep } from '../watch.mjs'

const RANDOM_BYTES_PER_CALL = 65_536
/** Lets the browser finish with the new file, which is no work of the outbox. */
const REST_MS = 500

function randomFile(size) {
  const bytes = new Uint8Array(size)
  for (let at = 0; at < size; at += RANDOM_BYTES_PER_CALL)
    crypto.getRandomValues(bytes.subarray(at, at + RANDOM_BYTES_PER_CALL))
  return new File([bytes], 'scan.bin')
}

/** `longestTaskMs` is 0 where no task took over 50 ms. */
async function watched(work) {
  await sleep(REST_MS)
  const readLongTasks = watchLongTasks()
  const start = performance.now()
  await work()
  const ms = performance.now() - start
  return { ms, longestTaskMs: Math.max(0, ...(await readLongTasks())) }
}

/** Both sides of the comparison run this script, so that they differ in the one option alone. */
export function open({ isEncrypted }) {
  const outbox = createOutbox({
    name: 'bench',
    user: USER,
    headers: () => ({ Authorization: AUTHORIZATION }),
    endpoint: '/api/holdpost',
    capabilities: [uploads],
    encryption: isEncrypted ? encryptWith(() => new Uint8Array(32).fill(1)) : undefined,
  })
  const submitFile = (body) => outbox.submit({ entityId: 'scan', method: 'POST', url: '/api/scans', body })

  return {
    ...actionsOf(outbox),
    steps: {
      'file-submit'(size) {
        const file = randomFile(size)
        return watched(() => submitFile(file))
      },
      'file-upload'(size) {
        const file = randomFile(size)
        return watched(() => upload(outbox, { url: '/api/files', file }))
      },
      async 'file-read'(size) {
        await submitFile(randomFile(size))
        return watched(async () => {
          const [{ body }] = await outbox.list({ withBodies: true })
          if (body.byteLength !== size) throw new Error('The file has not come back whole.')
        })
      },
    },
  }
}
