import type { Outbox, Receipt } from '../index.js'
import type { ChoicesOf, Context, FieldLabelOf, LabelOf, ValueLabelOf } from './context.js'
import { labelFor } from './names.js'
import { en } from './strings/en.js'
import type { Strings } from './strings/strings.js'
import { STYLES } from './styles.js'

/** The properties of every element. */
export interface ElementSettings {
  /** The element is empty until it has one. */
  outbox: Outbox | undefined
  /** Replaces any of the English strings. */
  strings: Partial<Strings> | undefined
  /** `meta.name` by default, or else the `entityId`. */
  labelOf: LabelOf | undefined
  /** The field's key by default. */
  fieldLabelOf: FieldLabelOf | undefined
  valueLabelOf: ValueLabelOf | undefined
  choicesOf: ChoicesOf | undefined
}

const SETTINGS = ['strings', 'labelOf', 'fieldLabelOf', 'valueLabelOf', 'choicesOf', 'outbox']

type BaseElement = abstract new () => HTMLElement & ElementSettings & { render(context: Context): Node }

/** Makes the class on demand, because `HTMLElement` does not exist when a server imports this module. */
export function createBaseElement(): BaseElement {
  // Unlike a <style> element, a constructed sheet passes a strict Content Security Policy.
  const sheet = new CSSStyleSheet()
  sheet.replaceSync(STYLES)

  return class extends HTMLElement implements ElementSettings {
    readonly #root = this.attachShadow({ mode: 'open' })
    #outbox: Outbox | undefined
    #overrides: Partial<Strings> | undefined
    #strings = en
    #labelOf: LabelOf | undefined
    #fieldLabelOf: FieldLabelOf | undefined
    #valueLabelOf: ValueLabelOf | undefined
    #choicesOf: ChoicesOf | undefined
    #mounted: AbortController | undefined
    #drawers: ((receipts: Receipt[]) => void)[] = []

    render(_context: Context): Node {
      return new DocumentFragment()
    }

    get outbox(): Outbox | undefined {
      return this.#outbox
    }

    set outbox(outbox: Outbox | undefined) {
      if (outbox === this.#outbox) return
      this.#outbox = outbox
      this.#mount()
    }

    get strings(): Partial<Strings> | undefined {
      return this.#overrides
    }

    set strings(overrides: Partial<Strings> | undefined) {
      this.#overrides = overrides
      this.#strings = { ...en, ...overrides }
      this.#draw()
    }

    get labelOf(): LabelOf | undefined {
      return this.#labelOf
    }

    set labelOf(labelOf: LabelOf | undefined) {
      this.#labelOf = labelOf
      this.#draw()
    }

    get fieldLabelOf(): FieldLabelOf | undefined {
      return this.#fieldLabelOf
    }

    set fieldLabelOf(fieldLabelOf: FieldLabelOf | undefined) {
      this.#fieldLabelOf = fieldLabelOf
    }

    get valueLabelOf(): ValueLabelOf | undefined {
      return this.#valueLabelOf
    }

    set valueLabelOf(valueLabelOf: ValueLabelOf | undefined) {
      this.#valueLabelOf = valueLabelOf
    }

    get choicesOf(): ChoicesOf | undefined {
      return this.#choicesOf
    }

    set choicesOf(choicesOf: ChoicesOf | undefined) {
      this.#choicesOf = choicesOf
    }

    connectedCallback(): void {
      this.#root.adoptedStyleSheets = [sheet]
      // A property that was set before `defineElements()` hides its accessor.
      for (const name of SETTINGS) {
        if (!Object.hasOwn(this, name)) continue
        const value: unknown = Reflect.get(this, name)
        Reflect.deleteProperty(this, name)
        Reflect.set(this, name, value)
      }
      this.#mount()
    }

    disconnectedCallback(): void {
      this.#mount()
    }

    #draw(receipts: Receipt[] = []): void {
      for (const draw of this.#drawers) draw(receipts)
    }

    #mount(): void {
      this.#mounted?.abort()
      this.#drawers = []
      this.#root.replaceChildren()
      const outbox = this.#outbox
      if (!outbox || !this.isConnected) return

      this.#mounted = new AbortController()
      const { signal } = this.#mounted
      const currentStrings = (): Strings => this.#strings
      this.#root.append(
        this.render({
          outbox,
          signal,
          get strings() {
            return currentStrings()
          },
          labelOf: (subject) => labelFor(subject, this.#labelOf?.(subject), this.#strings),
          fieldLabelOf: (path, entityId) => this.#fieldLabelOf?.(path, entityId),
          valueLabelOf: (value, path, entityId) => this.#valueLabelOf?.(value, path, entityId),
          choicesOf: (path, entityId) => this.#choicesOf?.(path, entityId),
          onChange: (draw) => this.#drawers.push(draw),
        }),
      )
      const unsubscribe = outbox.subscribe(({ receipts }) => this.#draw(receipts))
      signal.addEventListener('abort', () => unsubscribe())
      this.#draw()
    }
  }
}
