import { PastLimit } from './app-call.js'
import type { Heard } from './forward.js'
import type { Ledger } from './ledger.js'
import type { GatewaySettings } from './ports.js'
import { findTry, type KeyId, type Step, type TryRecord } from './store.js'

/** Stores a streamed answer to its end, whether or not anyone reads it. Never rejects. */
export async function storeStream(
  { onEvent }: GatewaySettings,
  ledger: Ledger,
  id: KeyId,
  number: number,
  { chunks, close }: NonNullable<Heard['stream']>,
): Promise<void> {
  const stepFor = (change: (entry: TryRecord) => Uint8Array | undefined): Step => ({
    id,
    decide({ record }) {
      const entry = findTry(record, number)
      if (!record || entry?.stream !== 'open') return undefined
      const bytes = change(entry)
      return { record, parts: bytes && [{ try: number, index: entry.parts++, bytes }] }
    },
  })
  let ending: TryRecord['stream'] = 'ended'
  try {
    for await (const chunk of chunks) await ledger.update([stepFor(() => chunk)], { isLazy: true })
  } catch (error) {
    ending = 'cut'
    const reason = error instanceof PastLimit ? ` ${error.message}` : ''
    onEvent({
      type: 'warning',
      message: `A streamed answer was cut.${reason}`,
      error: reason ? undefined : error,
    })
  }
  close()
  await ledger.insist(
    stepFor((entry) => {
      entry.stream = ending
      return undefined
    }),
  )
}

/** Whether the try's answer is a stream that will never be whole. */
export async function isCut({ store }: GatewaySettings, { stream, runner }: TryRecord): Promise<boolean> {
  return stream === 'open' ? !runner || !(await store.isAlive(runner.process)) : stream === 'cut'
}

/** A stored stream from its start, and on as it grows. It throws where the stream was cut. */
export async function* followStream(
  settings: GatewaySettings,
  ledger: Ledger,
  id: KeyId,
  number: number,
): AsyncGenerator<Uint8Array> {
  let isAbandoned = false
  for (let index = 1; ; ) {
    // The watch starts before the read, so that no chunk falls between the two.
    const changed = ledger.nextChange(id)
    const entry = findTry(await ledger.read(id), number)
    if (!entry) break
    const chunks = index < entry.parts ? await settings.store.readParts(id, number, index) : []
    index += chunks.length
    yield* chunks
    if (entry.stream === 'ended' && index >= entry.parts) return
    if (entry.stream !== 'open' || isAbandoned) break
    isAbandoned = await isCut(settings, entry)
    if (!isAbandoned) await changed
  }
  throw new Error('The stream was cut.')
}
