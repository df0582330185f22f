import { element } from './dom.js'
import { numberOf } from './names.js'

interface Modal {
  node: HTMLDialogElement
  /** Opens with this content, or replaces what is shown. */
  show(content: HTMLElement): void
}

interface ModalContent {
  locale: string
  /** The name of the write or draft that the dialog is about. */
  subject?: string
  operationId?: string
  title: string
  help: string
  body: (Node | false | undefined)[]
  foot: Node[]
}

export function createModalContent({
  locale,
  subject,
  operationId,
  title,
  help,
  body,
  foot,
}: ModalContent): HTMLElement {
  return element(
    'div',
    { class: 'form', lang: locale },
    element(
      'div',
      { class: 'body' },
      subject !== undefined &&
        element(
          'bdi',
          { class: 'note', ...(operationId && { 'data-number': numberOf(operationId) }) },
          subject,
        ),
      // Focus starts on the title, so that a stray Enter chooses nothing.
      element('h2', { id: 'title', tabindex: '-1', autofocus: '' }, title),
      element('p', { id: 'help' }, help),
      ...body,
    ),
    element('div', { class: 'foot' }, ...foot),
  )
}

/** The focused element and its ancestors, through shadow roots, innermost first. */
function focusPath(): Element[] {
  let node = document.activeElement
  while (node?.shadowRoot?.activeElement) node = node.shadowRoot.activeElement
  const path: Element[] = []
  for (; node; node = node.parentElement ?? (node.parentNode as ShadowRoot | null)?.host ?? null)
    path.push(node)
  return path
}

const isShown = (node: Element): boolean => node.getClientRects().length > 0

function focusNearest(path: Element[]): void {
  const target = path.find(isShown)
  if (!(target instanceof HTMLElement) || target === document.body) return
  if (!target.hasAttribute('tabindex')) {
    target.tabIndex = -1
    target.addEventListener('blur', () => target.removeAttribute('tabindex'), { once: true })
  }
  target.focus({ preventScroll: true })
}

/** The browser gives focus back to the button that opened a dialog, but an answer often removes that button. */
function whenOpenerGoes(opener: Element, moveFocus: () => void): void {
  const observer = new ResizeObserver(check)
  function stop(): void {
    observer.disconnect()
    document.removeEventListener('pointerdown', stop)
  }
  function check(): void {
    if (isShown(opener)) return
    stop()
    const [focused] = focusPath()
    if (!focused || focused === document.body || !isShown(focused)) moveFocus()
  }
  document.addEventListener('pointerdown', stop)
  observer.observe(opener)
  check()
}

/** `onFocusLost` places the focus if the opener goes. By default its nearest remaining ancestor takes it. */
export function createModal(onFocusLost?: () => void): Modal {
  const node = element('dialog', { part: 'dialog', 'aria-labelledby': 'title', 'aria-describedby': 'help' })
  let openerPath: Element[] = []
  let wasPressed = false
  // The second half of a double click on the opener would select a word, or take the focus from the title.
  node.addEventListener('mousedown', (event) => {
    if (event.detail > 1 && !wasPressed) event.preventDefault()
    wasPressed = true
  })
  node.addEventListener('close', () => {
    if (node.open) return
    // A closed dialog gives up its ids to the other one in the same shadow root.
    node.replaceChildren()
    const path = openerPath
    if (path[0]) whenOpenerGoes(path[0], onFocusLost ?? (() => focusNearest(path)))
  })
  return {
    node,
    show(content) {
      if (node.open) {
        node.replaceChildren(content)
        node.querySelector('h2')?.focus()
        return
      }
      openerPath = focusPath()
      wasPressed = false
      node.replaceChildren(content)
      node.showModal()
    },
  }
}
