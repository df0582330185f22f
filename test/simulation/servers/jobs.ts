import type { Reply } from '../../../src/core/types.js'
import type { World } from '../world/world.js'
import type { AppReply, Entity } from './app.js'
import { ORIGIN, type ServerRequest } from './http.js'
import type { Rows } from './memory-store.js'

export const JOB_ROUTE = 'POST /api/searches/:id'
const LONGEST_JOB_MS = 90_000

type JobState = 'running' | 'succeeded' | 'failed'

export interface Job {
  path: string
  request: ServerRequest
  state: JobState
  isForgotten?: boolean
  /** Its URL keeps one of these ways to tell its state. */
  answers: (state: JobState, path: string) => Partial<Reply>
  retryAfter: Record<string, string>
}

const json = (value: unknown, status = 200) => ({ status, body: JSON.stringify(value) })
const FAILED = json({ status: 'failed', error: 'No index' })

const WAYS_TO_ANSWER: Job['answers'][] = [
  (state) => (state === 'failed' ? FAILED : json({ status: state })),
  (state) =>
    state === 'failed' ? FAILED : state === 'running' ? json({}, 202) : json({ state: 'completed' }),
  // Only the app could read these.
  (state) => json({ data: { status: state } }),
  (state) =>
    json({
      status: state === 'running' ? 'indexing' : 'completed',
      errors: state === 'failed' ? ['No index'] : [],
    }),
  (state) => json({ done: state !== 'running', error: state === 'failed' ? 'No index' : undefined }),
  // A 303 to the result, whose `status` is its own business.
  (state, path) =>
    state === 'succeeded'
      ? {
          ...json({ status: 'pending' }),
          redirected: true,
          redirectedTo: ORIGIN + path.replace('jobs', 'results'),
        }
      : json({ state: state === 'running' ? 'queued' : 'error' }),
]

/** Work that a handler answers with 202. The write takes effect when its job succeeds, and not before. */
export class Jobs {
  readonly byPath = new Map<string, Job>()
  readonly #world: World
  #serial = 0

  constructor(world: World) {
    this.#world = world
  }

  takes({ target }: ServerRequest): boolean {
    return target.startsWith('/api/searches/')
  }

  accept(request: ServerRequest, tx: Rows<Entity>): AppReply {
    const world = this.#world
    const { random, scenario } = world
    // There the proxy adds a slash to every URL, and shows no other redirect.
    const isMoved = scenario.redirects === 'moved'
    const path = `/api/jobs/${++this.#serial}`
    const job: Job = {
      path,
      request,
      state: 'running',
      answers: random.pick(isMoved ? WAYS_TO_ANSWER.slice(0, -1) : WAYS_TO_ANSWER),
      retryAfter: random.chance(0.5) ? { 'retry-after': `${random.between(2, 20)}` } : {},
    }
    const isInstant = random.chance(0.05)
    tx.set(path, undefined, () => this.#begin(job, isInstant))
    if (world.strikes('handler throws')) throw new Error('The handler failed')
    if (world.strikes('handler refuses')) return { status: 422, json: { detail: 'Not now' } }
    if (isInstant) return { status: 200, json: {} }
    // A moved route answers at two depths, by itself and through the endpoint, so no relative URL fits both.
    const location = random.pick([path, ORIGIN + path, isMoved ? path : path.replace('/api', '..')])
    return { status: 202, headers: { ...job.retryAfter, ...(random.chance(0.92) && { location }) }, json: {} }
  }

  /** The answer at a job's URL, if this is one. */
  read(path: string): Reply | undefined {
    const job = this.byPath.get(path)
    if (!job) return
    const headers = { 'content-type': 'application/json', ...(job.state === 'running' && job.retryAfter) }
    return { status: 404, headers, body: '', ...(!job.isForgotten && job.answers(job.state, path)) }
  }

  #begin(job: Job, isInstant: boolean): void {
    const { random, scheduler, network, log } = this.#world
    this.byPath.set(job.path, job)
    log?.(`server begins ${job.path} for ${job.request.headers.accept}`)
    if (isInstant) {
      this.#end(job, 'succeeded')
      return
    }
    // Like a request that the server has yet to finish, it can still take effect.
    network.underWay++
    scheduler.after(random.duration(50, LONGEST_JOB_MS), () => {
      network.underWay--
      this.#end(job, random.chance(0.75) ? 'succeeded' : 'failed')
    })
    if (random.chance(0.1))
      scheduler.after(random.duration(50, LONGEST_JOB_MS), () => {
        job.isForgotten = true
      })
  }

  #end(job: Job, state: JobState): void {
    const { history, log } = this.#world
    job.state = state
    log?.(`server has ${job.path} ${state}`)
    if (state === 'succeeded') history.tookEffect(job.request, job.path)
  }
}
