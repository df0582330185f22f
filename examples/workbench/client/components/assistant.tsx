import type { SyncState } from 'holdpost'
import { stopReply } from 'holdpost/agent'
import { useDraft, useOperations, useProposals, useReceipts, useReply } from 'holdpost/react'
import { type FormEvent, type ReactNode, useEffect, useEffectEvent, useState } from 'react'
import { ask, type ChatMeta, partsOf, proposeOnce } from '../chat.js'
import { CHAT, DOCUMENT, QUESTION } from '../entities.js'
import { outbox } from '../outbox.js'
import { useStrings } from '../strings/index.js'
import { isFirstClick, useAction } from '../use-action.js'
import { StateChip } from './state-chip.js'

const MAX_QUESTION_LENGTH = 2000
const ANSWERS_SHOWN = 20

/** The answer as it comes, in any tab. Holdpost fetches the rest of one that a cut or a reload broke off. */
function Answer({ id, operationId }: { id: string; operationId: string }): ReactNode {
  const strings = useStrings()
  const reply = useReply(outbox, operationId)
  const [message, run] = useAction()
  const [isProposed, setProposed] = useState(false)
  const parts = partsOf(reply.text)
  const isComing = reply.state === 'waiting' || reply.state === 'streaming'
  const isWhole = reply.state === 'done' && parts.length > 0

  const finish = useEffectEvent(() => {
    const edit = parts.at(-1)?.edit
    run(
      async () =>
        edit && proposeOnce(id, operationId, edit, strings.assistant).finally(() => setProposed(true)),
    )
  })
  useEffect(() => {
    if (isWhole) finish()
  }, [isWhole])

  function stop(): void {
    document.querySelector<HTMLElement>('[name=question]')?.focus()
    run(() => stopReply(outbox, operationId).then(() => {}))
  }

  return (
    <>
      <p
        className="answer"
        dir="auto"
        aria-busy={isComing || (isWhole && !!parts.at(-1)?.edit && !isProposed)}
      >
        {parts.map(({ text }) => text).join('') || (isComing && '…')}
        {reply.stopped && <span className="note"> {strings.answerStopped}</span>}
        {!isComing && !isWhole && !reply.stopped && <span className="danger"> {strings.answerCut}</span>}
        {message && <span className="danger"> {message}</span>}
      </p>
      {isComing && (
        <button
          type="button"
          name="stop"
          className="start"
          onClick={(event) => isFirstClick(event) && stop()}
        >
          {strings.stop}
        </button>
      )}
    </>
  )
}

interface Props {
  id: string
  /** Given while the document has edits that are not saved. */
  save?: () => Promise<unknown>
}

export function Assistant({ id, save }: Props): ReactNode {
  const strings = useStrings()
  const [message, run] = useAction()
  const entityId = CHAT + id
  const typed = useDraft(outbox, QUESTION + id, { value: '' })
  const settled = useReceipts(outbox, { entityId, limit: ANSWERS_SHOWN }) ?? []
  const waiting = useOperations(outbox, { entityId }) ?? []
  const proposals = useProposals(outbox, { entityId: DOCUMENT + id }) ?? []

  const turns = new Map<string, { meta: ChatMeta; state: SyncState }>()
  for (const { operationId, meta, outcome } of settled)
    if (outcome === 'committed') turns.set(operationId, { meta: meta as ChatMeta, state: 'committed' })
  for (const { operationId, meta, status } of waiting)
    if (!turns.has(operationId))
      turns.set(operationId, { meta: meta as ChatMeta, state: status === 'pending' ? 'waiting' : status })

  function send(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault()
    const question = typed.value?.trim()
    // Cleared at once, so that a double click is one message.
    typed.set('')
    if (!question) return
    run(async () => {
      try {
        await save?.()
        await ask(id, question, strings.code)
      } catch (error) {
        await typed.update((since) => since || question)
        throw error
      }
    })
  }

  return (
    <div className="stack assistant">
      <h3 id="assistant">{strings.assistant}</h3>
      <p className="note">{strings.assistantHelp}</p>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so a keyboard must reach it */}
      <div className="chat" role="log" aria-labelledby="assistant" tabIndex={0} hidden={turns.size === 0}>
        <div className="stack">
          {[...turns].map(([operationId, { meta, state }]) => (
            <div key={operationId} className="stack">
              <div className="row nowrap question">
                {state !== 'committed' && <StateChip state={state} />}
                <p dir="auto">{meta.name}</p>
              </div>
              {state === 'committed' && <Answer id={id} operationId={operationId} />}
            </div>
          ))}
        </div>
      </div>
      <form className="row nowrap" onSubmit={send}>
        <input
          name="question"
          aria-label={strings.message}
          placeholder={strings.messageExample}
          dir="auto"
          autoComplete="off"
          maxLength={MAX_QUESTION_LENGTH}
          value={typed.value ?? ''}
          onChange={(event) => typed.set(event.target.value)}
        />
        <button type="submit" name="send">
          {save ? strings.saveAndSend : strings.send}
        </button>
      </form>
      <p role="status" className="note">
        {proposals.length > 0 && strings.proposalsBelow(proposals.length)}
      </p>
      <p role="alert" className="danger">
        {message || typed.error?.message}
      </p>
    </div>
  )
}
