import type { Host } from '../../../src/outbox/ports.js'

/** Gives another host of one device, on which no outbox is open at first. */
export type OpenHost = (name: string) => Host

// The contract runs inside pages too, where Vitest's `expect` does not.
function same(actual: unknown, expected: unknown) {
  const [got, wanted] = [actual, expected].map((value) => JSON.stringify(value))
  if (got !== wanted) throw new Error(`Expected ${wanted}, got ${got}`)
}

async function until(condition: () => unknown) {
  for (const deadline = Date.now() + 45_000; !condition(); ) {
    if (Date.now() > deadline) throw new Error(`Still false: ${condition}`)
    await new Promise((resolve) => setTimeout(resolve, 5))
  }
}

async function join(host: Host, id = crypto.randomUUID()) {
  const tab = { id, host, heard: [], pings: new Set(), joins: 0 }
  await host.join(id, {
    // A host may greet the others with an empty message.
    message: (message) =>
      message.ping ? tab.pings.add(message.ping) : Object.keys(message).length && tab.heard.push(message),
    joined: () => tab.joins++,
    hint() {},
    persistent() {},
  })
  return tab
}
type Tab = Awaited<ReturnType<typeof join>>

/** A message there and back, by when anything wrong would have come too. */
async function roundTrip(first: Tab, second: Tab) {
  for (const [from, to] of [
    [first, second],
    [second, first],
  ]) {
    const ping = crypto.randomUUID()
    from.host.post({ ping })
    await until(() => to.pings.has(ping))
  }
}

/** What every `Host` promises. A case throws when the promise is broken. */
export const contract: Record<string, (open: OpenHost) => Promise<void>> = {
  async 'gives a message once to each other outbox that has joined, and not to its sender'(open) {
    const [a, b, c] = [await join(open('n')), await join(open('n')), await join(open('n'))]
    a.host.post({ from: 'a' })
    await roundTrip(a, b)
    await roundTrip(a, c)
    same([a.heard, b.heard, c.heard], [[], [{ from: 'a' }], [{ from: 'a' }]])
  },

  async 'connects outboxes that join at the same moment'(open) {
    const tabs = await Promise.all([1, 2, 3].map(() => join(open('n'))))
    for (const [from, { host }] of tabs.entries()) host.post({ from })
    await until(() => tabs.every(({ heard }) => heard.length === 2))
    same(
      tabs.map(({ heard }) =>
        heard
          .map(({ from }) => from)
          .sort()
          .join(''),
      ),
      ['12', '02', '01'],
    )
  },

  async 'delivers a message that is posted while its sender joins'(open) {
    const [a, host] = [await join(open('n')), open('n')]
    const joining = join(host)
    host.post({ opened: true })
    await joining
    await until(() => a.heard.length)
    same(a.heard, [{ opened: true }])
  },

  async 'keeps names apart'(open) {
    const [a, b, other] = [await join(open('n')), await join(open('n')), await join(open('N'))]
    other.host.post({ from: 'other' })
    a.host.post({ from: 'a' })
    await roundTrip(a, b)
    same([a.heard, b.heard, other.heard], [[], [{ from: 'a' }], []])
  },

  async 'keeps the order of messages, large, routine or with a file'(open) {
    const [a, b] = [await join(open('n')), await join(open('n'))]
    await roundTrip(a, b)
    const extras = { 3: 'x'.repeat(3_000_000), 5: new Blob(['file']) }
    const numbers = Array.from({ length: 200 }, (_, number) => number)
    for (const number of numbers) a.host.post({ number, extra: extras[number] }, number % 2 === 0)
    await until(() => b.heard.length === numbers.length)
    same(
      b.heard.map(({ number }) => number),
      numbers,
    )
    same([b.heard[3].extra.length, await b.heard[5].extra.text()], [3_000_000, 'file'])
  },

  async 'copies a message as it is posted, with bytes and dates'(open) {
    const [a, b] = [await join(open('n')), await join(open('n'))]
    const message = { list: [1], bytes: new Uint8Array([0, 255]).buffer, at: new Date(5), text: '😀\ud800' }
    a.host.post(message)
    message.list.push(2)
    await until(() => b.heard.length)
    const [{ list, bytes, at, text }] = b.heard
    same([list, ...new Uint8Array(bytes), at.getTime(), text], [[1], 0, 255, 5, '😀\ud800'])
  },

  async 'gives a newcomer a routine message, or else calls joined'(open) {
    const a = await join(open('n'))
    // Time for the host to find that it is alone.
    await new Promise((resolve) => setTimeout(resolve, 50))
    const b = await join(open('n'))
    a.host.post({ routine: 1 }, true)
    await until(() => b.heard.length || a.joins)
    a.host.post({ routine: 2 }, true)
    await until(() => b.heard.at(-1)?.routine === 2)
  },

  async 'delivers what was posted just before leaving, and then hears nothing'(open) {
    const [a, b, c] = [await join(open('n')), await join(open('n')), await join(open('n'))]
    a.host.post({ last: true })
    a.host.leave()
    await until(() => b.heard.length && c.heard.length)
    await roundTrip(b, c)
    same([a.heard, b.heard[0]], [[], { last: true }])
  },

  async 'can join again after leaving'(open) {
    const [a, b] = [await join(open('n')), await join(open('n'))]
    a.host.leave()
    await roundTrip(await join(a.host, a.id), b)
  },

  async 'tells each watcher once when an outbox has left, and not before'(open) {
    const [a, b, c] = [await join(open('n')), await join(open('n')), await join(open('n'))]
    const told = []
    b.host.whenGone(a.id, () => told.push('b'))
    c.host.whenGone(a.id, () => told.push('c'))
    await roundTrip(a, b)
    await roundTrip(a, c)
    same(told, [])
    a.host.leave()
    await until(() => told.length >= 2)
    await roundTrip(b, c)
    same(told.sort(), ['b', 'c'])
  },

  async 'tells of an outbox that had gone before the question, or never was'(open) {
    const [a, b] = [await join(open('n')), await join(open('n'))]
    a.host.leave()
    for (const id of [a.id, a.id, 'never/../was']) await new Promise((done) => b.host.whenGone(id, done))
  },

  async 'tells no watcher that has stopped, and never says that the asker itself has gone'(open) {
    const [a, b, c] = [await join(open('n')), await join(open('n')), await join(open('n'))]
    const told = []
    b.host.whenGone(b.id, () => told.push('itself'))
    b.host.whenGone(a.id, () => told.push('stopped'))()
    b.host.whenGone(a.id, () => told.push('watching'))
    a.host.leave()
    await until(() => told.length)
    await roundTrip(b, c)
    same(told, ['watching'])
  },
}

/** Runs one case, and leaves no outbox behind. */
export async function runCase(name: string, open: OpenHost) {
  const hosts: Host[] = []
  try {
    await contract[name]((name) => {
      hosts.push(open(name))
      return hosts.at(-1)
    })
  } finally {
    for (const host of hosts) host.leave()
  }
}
