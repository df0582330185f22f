/** A random conversation in up to two tabs, with outages, refusals, cut answers and reloads. */
import { deepStrictEqual, ok } from 'node:assert'
import { createChatTransport } from 'holdpost/ai-sdk'
import { Random } from '../../simulation/world/random.js'
import { linesOf } from '../chat-rig.js'
import { Device } from './device.js'
import { act, callsOf, type Deed, openCallsOf, openChat, questionsOf } from './page.js'
import { Server } from './server.js'

const DEEDS: Deed[] = [
  ...Array(5).fill('type'),
  ...Array(5).fill('answer'),
  'edit',
  'regenerate',
  'remove',
  'stop',
]
/** By then a tab has stored what the person did. */
const STORED_MS = 300

const textsOf = (messages) =>
  messages.flatMap(({ parts }) => parts.flatMap(({ text }) => text?.match(/\S+/g) ?? []))
const repeated = (items) => items.filter((item, at) => items.indexOf(item) < at)
const isDenied = (call) => call.approval?.approved === false

class Conversation {
  readonly random: Random
  readonly device: Device
  readonly server: Server
  readonly tabs = []
  readonly placed: string[] = []
  readonly faults: string[] = []
  /** By text: the person's messages, and since when one has been off the screen at their wish. */
  readonly typed = new Map<string, { isStored?: boolean; removal?: { isStored?: boolean } }>()
  /** By call: when it was first approved, and when a denial had surely been stored. */
  readonly approvedAt = new Map<string, number>()
  readonly deniedAt = new Map<string, number>()
  /** How often the person has asked for an answer to each message. */
  readonly asked = new Map<string, number>()
  readonly count: (what: string) => void
  readonly log: (line: string) => void
  readonly bringsHistory: boolean
  readonly resumes: boolean
  readonly awaitsTools: boolean
  readonly #cuts = new Set<() => void>()
  #lastEvents: string[]
  isHealed = false

  constructor(seed: number, count, log) {
    const random = new Random(seed)
    this.random = random
    this.device = new Device(random, random.pick([0, 0, 5]))
    this.server = new Server(seed, random.chance(0.5))
    this.bringsHistory = random.chance(0.35)
    this.resumes = random.chance(0.5)
    this.awaitsTools = random.chance(0.5)
    this.count = count
    this.log = (line) => log(`${this.now % 1e9} ${line}`)
    this.server.onRun = (id) => {
      count('a server tool ran')
      if (this.deniedAt.get(id) < (this.approvedAt.get(id) ?? Infinity))
        this.faults.push(`${id} ran after its denial`)
    }
  }

  get now() {
    return this.device.clock.now()
  }

  async send(request: Request): Promise<Response> {
    const { random, server, device } = this
    const mishap =
      !this.isHealed && random.chance(0.2) && random.pick(['refused', 'busy', 'lost', 'cut', 'cut'])
    if (request.method === 'HEAD') return new Response(null, { status: 405 })
    if (request.method === 'GET') {
      const isThere = this.resumes && this.#lastEvents && request.url.endsWith('/api/chat/1/stream')
      if (isThere) this.count('an answer was fetched again')
      return isThere ? this.#stream(this.#lastEvents, mishap === 'cut') : new Response(null, { status: 404 })
    }
    const body = await request.json()
    this.log(`POST ${mishap || ''} ${JSON.stringify(linesOf(body.messages))}`)
    if (mishap) this.count(`a request was ${mishap}`)
    if (mishap === 'refused') return Response.json({ error: 'No credit' }, { status: 402 })
    if (mishap === 'busy') return new Response(null, { status: 429 })
    this.#checkRequest(body)
    const events = await server.answer(body)
    this.#lastEvents = events
    await device.wait(random.duration(1, 300))
    if (mishap === 'lost' || !device.tabs.online) throw new TypeError('reset')
    return this.#stream(events, mishap === 'cut')
  }

  /** In up to three pieces, which end at any byte. */
  #stream(events: string[], isCut: boolean): Response {
    const { random, device } = this
    let rest = new TextEncoder().encode(events.join(''))
    let pieces = random.between(isCut ? 2 : 1, 3)
    const cut = () => {
      pieces = -1
    }
    this.#cuts.add(cut)
    const pull = async (controller) => {
      await device.wait(random.duration(1, 400))
      if (pieces < 0 || (isCut && pieces === 1)) throw new TypeError('terminated')
      const size = --pieces ? random.between(1, rest.length) : rest.length
      if (size) controller.enqueue(rest.slice(0, size))
      rest = rest.slice(size)
      if (!rest.length) controller.close()
    }
    return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), {
      headers: { 'content-type': 'text/event-stream' },
    })
  }

  #checkRequest({ messages }): void {
    this.checkMessages('a request', messages)
    const { id, role } = messages.at(-1)
    if (role !== 'user') return
    this.asked.set(id, this.asked.get(id) - 1)
    if (!(this.asked.get(id) >= 0)) this.faults.push(`${id} was sent more often than it was asked`)
  }

  checkMessages(where: string, messages): void {
    const texts = textsOf(messages)
    const twice = [
      messages.map(({ id }) => id),
      texts,
      callsOf(messages).map(({ toolCallId }) => toolCallId),
    ].flatMap(repeated)
    if (twice.length) this.faults.push(`${where} has ${twice} twice`)
    // A history from the server, which is told of no removal, rightly brings a message back.
    for (const text of this.bringsHistory ? [] : texts)
      if (this.typed.get(text)?.removal?.isStored) this.faults.push(`${where} has ${text}, which was removed`)
  }

  open(at: number, bringsHistory = this.bringsHistory) {
    const { device, random } = this
    const tab = device.open((request) => this.send(request))
    const place = async (toolCallId) => {
      this.placed.push(toolCallId)
      this.count('a page tool ran')
      await device.wait(random.duration(1, 2000))
      if (tab.life.isDead) await new Promise(() => {})
    }
    const transport = createChatTransport(tab.outbox)
    const chat = openChat(
      transport,
      bringsHistory ? structuredClone(this.server.saved) : [],
      place,
      this.awaitsTools,
    )
    transport.connect(chat)
    this.tabs[at] = { ...tab, chat }
    return chat
  }

  setOnline(online: boolean): void {
    this.device.tabs.setOnline(online)
    for (const cut of online ? [] : this.#cuts) cut()
  }

  /** Notes that a tab which lives on for a moment has stored what was done in it. */
  whenStored(tab, note: () => void): void {
    this.device.clock.after(STORED_MS, () => tab.life.isDead || note())
  }

  person(tab, deed: Deed, name: string): void {
    const { chat } = tab
    const before = chat.messages
    const done = act(chat, deed, this.random, name)
    if (!done) return
    this.log(`tab ${this.tabs.indexOf(tab)}: ${JSON.stringify(done)} on ${JSON.stringify(linesOf(before))}`)
    this.count(deed)
    const kept = textsOf(chat.messages)
    for (const text of textsOf(before)) {
      const message = this.typed.get(text)
      if (!message || kept.includes(text) || message.removal) continue
      message.removal = {}
      this.whenStored(tab, () => Object.assign(message.removal, { isStored: true }))
    }
    if (done.text) {
      const message = {}
      this.typed.set(done.text, message)
      this.whenStored(tab, () => Object.assign(message, { isStored: true }))
    }
    const { id } = chat.messages.at(-1) ?? {}
    if (['type', 'edit', 'regenerate'].includes(deed)) this.asked.set(id, (this.asked.get(id) ?? 0) + 1)
    if (done.approved && !this.approvedAt.has(done.toolCallId)) this.approvedAt.set(done.toolCallId, this.now)
    const requests = callsOf(before)
      .filter(({ state }) => state === 'approval-requested')
      .map(({ toolCallId }) => toolCallId)
    const denied =
      done.approved === false ? [done.toolCallId] : deed === 'type' || deed === 'stop' ? requests : []
    for (const id of denied)
      this.whenStored(tab, () => this.deniedAt.has(id) || this.deniedAt.set(id, this.now))
  }

  async step(name: string): Promise<void> {
    const { random, tabs, device } = this
    const at = random.between(0, tabs.length - 1)
    const kind = random.next()
    if (kind < 0.1) {
      this.log(device.tabs.online ? 'offline' : 'online')
      this.count('the link changed')
      this.setOnline(!device.tabs.online)
    } else if (kind < 0.24) {
      this.log(`tab ${at} reloads`)
      this.count('reload')
      tabs[at].kill()
      this.open(at)
    } else if (kind < 0.32 && tabs.length === 1) {
      this.log('tab 1 opens')
      this.count('a second tab')
      this.open(1)
    } else {
      const mayAnswer = openCallsOf(tabs[at].chat.messages).length > 0
      const deed = random.pick(DEEDS.filter((deed) => mayAnswer || deed !== 'answer'))
      this.person(tabs[at], deed, name)
      if (tabs.length > 1 && random.chance(deed === 'answer' ? 0.5 : 0.1)) {
        this.count('two tabs at once')
        this.person(tabs[1 - at], random.chance(0.7) ? deed : random.pick(DEEDS), `${name}x`)
      }
    }
    await device.clock.advance(random.duration(1, 5000))
    for (const [at, { chat, outbox }] of tabs.entries()) {
      this.checkMessages(`tab ${at}`, chat.messages)
      if (outbox.status.pending && openCallsOf(chat.messages).length)
        this.count('a message waited behind a call')
    }
  }

  /** Waits until nothing is under way, and answers what the person is asked. */
  async rest(name: string): Promise<void> {
    const [tab] = this.tabs
    for (let round = 0, quiet = 0; quiet < 2; round++) {
      ok(round < 200, 'The chat never comes to rest')
      const { length } = this.server.requests
      await this.device.clock.advance(2500)
      const isAsking = questionsOf(tab.chat.messages).length > 0
      if (isAsking) this.person(tab, 'answer', `${name}${round}`)
      const isBusy = this.tabs.some(
        ({ chat, outbox: { status } }) =>
          status.pending + status.sending + status.needsReview > 0 ||
          ['submitted', 'streaming'].includes(chat.status),
      )
      quiet = isAsking || isBusy || length < this.server.requests.length ? 0 : quiet + 1
    }
  }
}

export async function playRough(
  seed: number,
  count: (what: string) => void,
  log = (_line: string) => {},
): Promise<void> {
  const world = new Conversation(seed, count, log)
  const { random, server, tabs, device } = world
  log(
    JSON.stringify({ history: world.bringsHistory, resumes: world.resumes, awaitsTools: world.awaitsTools }),
  )
  try {
    for (let at = random.between(0, 1); at >= 0; at--) world.open(tabs.length)
    for (let step = 0, steps = random.between(4, 12); step < steps; step++) await world.step(`m${step}`)
    world.isHealed = true
    world.setOnline(true)
    await world.rest('r')
    world.person(random.pick(tabs), 'type', 'last')
    await world.rest('s')
    world.open(tabs.length, false)
    await device.clock.advance(STORED_MS)
  } finally {
    for (const { chat } of tabs)
      world.log(`ends ${chat.status} ${chat.error ?? ''} ${JSON.stringify(linesOf(chat.messages))}`)
  }

  const [messages, ...others] = tabs.map(({ chat }) => JSON.parse(JSON.stringify(chat.messages)))
  world.checkMessages('the chat', messages)
  deepStrictEqual([...world.faults, ...server.errors], [])
  deepStrictEqual(repeated([...server.ran, ...world.placed]), [], 'A tool ran twice')
  for (const other of others) deepStrictEqual(other, messages, 'The tabs differ')
  deepStrictEqual(server.requests.at(-1).messages, messages.slice(0, -1), 'The last request is not the chat')
  const number = server.requests.length
  deepStrictEqual(linesOf(messages.slice(-2)), ['user: last', `assistant: a${number} b${number} `])
  for (const call of callsOf(messages)) {
    const hasRun = [...server.ran, ...world.placed].includes(call.toolCallId)
    if (isDenied(call)) count('a call was denied')
    if (call.state === 'output-error') count('a call ended in an error')
    ok(!(hasRun && isDenied(call)), `${call.toolCallId} ran, and shows as denied`)
    ok(
      hasRun || call.state !== 'output-available' || call.type === 'tool-ask',
      `${call.toolCallId} shows a result`,
    )
  }
  for (const id of server.ran)
    if (
      callsOf(server.requests.flatMap(({ messages }) => messages)).some(
        (call) => call.toolCallId === id && call.type === 'tool-pay',
      )
    )
      ok(world.approvedAt.has(id), `${id} ran unapproved`)
  const texts = textsOf(messages)
  for (const [text, { isStored, removal }] of world.typed)
    ok(!isStored || removal || texts.includes(text), `${text} is lost`)
}
