import type { FieldLabelOf, LabelOf, Strings } from 'holdpost/ui'
import { createContext, use } from 'react'
import { CHAT, IMPORT, LABEL, TASK } from '../entities.js'
import { type AppStrings, en } from './en.js'
import { vi } from './vi.js'
import { zh } from './zh.js'

const LANGUAGE_KEY = 'workbench-language'

export const LANGUAGES = { en, zh, vi }
export type Language = keyof typeof LANGUAGES

export const StringsContext = createContext(en)
export const useStrings = (): AppStrings => use(StringsContext)

/** For Holdpost's panel and dialog, which would otherwise show entity ids and JSON keys. */
export function elementWords(strings: AppStrings): {
  strings: Strings
  labelOf: LabelOf
  fieldLabelOf: FieldLabelOf
} {
  return {
    strings: strings.ui,
    labelOf({ entityId, method, meta }) {
      const name = meta ? (meta as { name: string }).name.trim() || strings.untitled : strings.document
      if (entityId.startsWith(TASK)) return `${strings.task}: ${name}`
      if (entityId.startsWith(CHAT)) return `${strings.message}: ${name}`
      if (entityId.startsWith(IMPORT)) return `${strings.import}: ${name}`
      if (entityId.startsWith(LABEL)) return `${strings.label}: ${name}`
      return method === 'DELETE' ? `${strings.delete}: ${name}` : name
    },
    fieldLabelOf: ([key]) =>
      key === 'title' || key === 'text' || key === 'label' ? strings[key] : undefined,
  }
}

export function preferredLanguage(): Language {
  const wanted = localStorage.getItem(LANGUAGE_KEY) ?? navigator.language.slice(0, 2)
  return Object.hasOwn(LANGUAGES, wanted) ? (wanted as Language) : 'en'
}

export function rememberLanguage(language: Language): void {
  localStorage.setItem(LANGUAGE_KEY, language)
}
