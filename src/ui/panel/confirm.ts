import { type Consequence, createConsequence } from '../consequence.js'
import type { Context } from '../context.js'
import { button, element } from '../dom.js'
import { createModal, createModalContent } from '../modal.js'

type Agreement = 'all' | 'lesser' | undefined

export interface Confirmation {
  subject?: string
  operationId?: string
  title: string
  help: string
  notes: Consequence[]
  files?: HTMLElement[]
  confirmLabel: string
  /** The label of a second button, which agrees to less. */
  lesserLabel?: string
  keepLabel: string
}

interface Confirmer {
  node: HTMLDialogElement
  /** Resolves to what the person agreed to, if anything. */
  ask(confirmation: Confirmation): Promise<Agreement>
}

export function createConfirmer(context: Context, onFocusLost: () => void): Confirmer {
  const { node, show } = createModal(onFocusLost)
  node.className = 'narrow'

  function ask({
    notes,
    files = [],
    confirmLabel,
    lesserLabel,
    keepLabel,
    ...words
  }: Confirmation): Promise<Agreement> {
    return new Promise((resolve) => {
      const agree = (agreement: Agreement) => (): void => {
        resolve(agreement)
        node.close()
      }
      const actions = element(
        'div',
        { class: 'actions' },
        button('keep', () => node.close(), keepLabel),
        lesserLabel && button('lesser', agree('lesser'), lesserLabel),
        button('confirm', agree('all'), confirmLabel),
      )
      const { strings } = context
      const body = [...notes.map((note) => createConsequence(note, strings)), ...files]
      node.addEventListener('close', () => resolve(undefined), { once: true })
      show(createModalContent({ ...words, locale: strings.locale, body, foot: [actions] }))
    })
  }
  return { node, ask }
}
