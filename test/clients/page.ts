import { createOutbox } from 'holdpost'
import { apps, createEditAndComment } from './apps.js'

/** The globals that tests use inside `evaluate`. */
Object.assign(window, {
  start: () => Object.assign(window, { outbox: createOutbox({ name: 'test', user: null }) }) && undefined,

  makeClient: (client: string) => void apps[client](outbox, location.origin),

  /** The last write fails. */
  work(client: string) {
    const app = apps[client](outbox, location.origin)
    createEditAndComment(app, outbox)
    const last = client === 'postgrest' ? app.rename(8, 'Gone') : app.create('')
    last.catch(() => {})
  },
})
