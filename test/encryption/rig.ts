import type { OutboxOptions } from 'holdpost'
import { encryptWith } from 'holdpost/encryption'
import { expect, vi } from 'vitest'
import type { TableName } from '../../src/outbox/store/schema.js'
import { portsRig } from '../outbox/ports-rig.js'
import { KEY } from './stores.js'

export const DATABASE = 'holdpost-encrypted/test'

/** A memory device whose outboxes are encrypted, and whose rows a test may alter. */
export function encryptedRig(defaults: Partial<OutboxOptions> = {}) {
  const rig = portsRig({ encryption: encryptWith(() => KEY), ...defaults })
  return Object.assign(rig, {
    rows: (table: TableName) => rig.records(table, DATABASE),
    openWith: (getSecret: Parameters<typeof encryptWith>[0]) =>
      rig.open({ encryption: encryptWith(getSecret) }),
    openPlain: () => rig.open({ encryption: undefined }),
    /** Lets time pass until the check holds. */
    eventually: (check: () => unknown) =>
      vi.waitFor(() => rig.elapse(500).then(check), { interval: 1, timeout: 45_000 }),
    sent: () => rig.writes().map(({ url }) => new URL(url).pathname),
  })
}

export function flipBit(sealed: ArrayBuffer | ArrayBuffer[], at?: number) {
  const bytes = new Uint8Array([sealed].flat().at(-1))
  bytes[at ?? bytes.length >> 1] ^= 1
}

export const failure = (code: string, words = '') => ({ code, message: expect.stringContaining(words) })
