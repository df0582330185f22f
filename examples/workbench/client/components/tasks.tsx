import { useOperations } from 'holdpost/react'
import type { FormEvent, ReactNode } from 'react'
import { type Hit, MAX_TITLE_LENGTH, type Task } from '../../shared.js'
import { TASK } from '../entities.js'
import { outbox } from '../outbox.js'
import { useServerList } from '../reads.js'
import { linkTo, showOpenDocument } from '../route.js'
import { elementWords, useStrings } from '../strings/index.js'
import { useAction } from '../use-action.js'
import { search } from '../writes.js'
import { StateChip } from './state-chip.js'
import { Unread } from './unread.js'

function Hits({ hits }: { hits: Hit[] }): ReactNode {
  const strings = useStrings()
  if (hits.length === 0) return <p className="note">{strings.noHits}</p>
  return hits.map(({ id, title, excerpt }) => (
    <p key={id} className="hit">
      <a href={linkTo(id)} onClick={showOpenDocument}>
        {title.trim() || strings.untitled}
      </a>{' '}
      <bdi className="note">{excerpt}</bdi>
    </p>
  ))
}

export function Tasks(): ReactNode {
  const strings = useStrings()
  const tasks = useServerList<Task>(TASK, '/api/tasks')
  const operations = useOperations(outbox) ?? []
  const [message, run] = useAction()

  function waitOf(entityId: string): ReactNode {
    const { waitingFor, dependsOn = [] } = operations.find((task) => task.entityId === entityId) ?? {}
    const parent = operations.find(({ operationId }) => dependsOn.includes(operationId))
    const name = parent && elementWords(strings).labelOf(parent)
    return waitingFor && name && <p className="note">{strings.waitsFor(name)}</p>
  }

  function submit(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault()
    const query = String(new FormData(event.currentTarget).get('query')).trim()
    // Cleared at once, so that a double click is one task.
    event.currentTarget.reset()
    run(() => search(query))
  }

  return (
    <section className="card tasks" aria-labelledby="tasks">
      <h2 id="tasks">{strings.tasks}</h2>
      <form className="row nowrap" onSubmit={submit}>
        <input
          name="query"
          aria-label={strings.query}
          placeholder={strings.query}
          dir="auto"
          autoComplete="off"
          required
          pattern=".*\S.*"
          maxLength={MAX_TITLE_LENGTH}
        />
        <button type="submit">{strings.submitTask}</button>
      </form>
      <p role="alert" className="danger">
        {message}
      </p>
      <Unread read={tasks}>{strings.tasksUnread}</Unread>
      <ul>
        {tasks.rows.toReversed().map(({ entityId, value, state }) => (
          <li key={entityId}>
            <div className="row spread nowrap">
              <h3>{value?.query}</h3>
              <StateChip state={state} />
            </div>
            {value?.hits ? <Hits hits={value.hits} /> : waitOf(entityId)}
          </li>
        ))}
      </ul>
    </section>
  )
}
