import type { FieldLabelOf } from 'holdpost/ui'
import { createContext, use } from 'react'
import { type AppStrings, en } from './en.js'
import { vi } from './vi.js'
import { zh } from './zh.js'

const LANGUAGE_KEY = 'workbench-language'

export const LANGUAGES = { en, zh, vi }
export type Language = keyof typeof LANGUAGES

export const StringsContext = createContext(en)
export const useStrings = (): AppStrings => use(StringsContext)

/** For the review dialog, which would otherwise show the JSON keys. */
export function fieldLabels(strings: AppStrings): FieldLabelOf {
  return ([key]) => (key === 'title' || key === 'text' || key === 'label' ? strings[key] : undefined)
}

export function preferredLanguage(): Language {
  const wanted = localStorage.getItem(LANGUAGE_KEY) ?? navigator.language.slice(0, 2)
  return Object.hasOwn(LANGUAGES, wanted) ? (wanted as Language) : 'en'
}

export function rememberLanguage(language: Language): void {
  localStorage.setItem(LANGUAGE_KEY, language)
}
