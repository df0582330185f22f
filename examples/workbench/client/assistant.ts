/** A rule-based stand-in for an agent. To use a model, replace `suggest` and keep its caller. */
import type { Document } from '../shared.js'
import { clipTitle, headingOf } from './titles.js'

const RULES = {
  dates: /\b\d{4}-\d{2}-\d{2}\b/g,
  emails: /[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+/g,
  amounts: /[$€£¥]\d+(?:[.,]\d+)*|(?<![\d.,])\d+(?:[.,]\d+)* ?(?:USD|EUR|VND|[₫€元])/g,
}

type FactNames = Record<keyof typeof RULES, string>

/** Fills in an empty title, and a line for each kind of fact that the text holds. Gives only what changes. */
export async function suggest({ title, text }: Document, names: FactNames): Promise<Partial<Document>> {
  const isFactLine = (line: string): boolean =>
    Object.values(names).some((name) => line.startsWith(`» ${name}: `))
  const body = text
    .split('\n')
    .filter((line) => !isFactLine(line))
    .join('\n')
    .trimEnd()
  const facts = Object.entries(RULES).flatMap(([kind, rule]) => {
    const found = [...new Set(body.match(rule))]
    return found.length > 0 ? [`» ${names[kind as keyof FactNames]}: ${found.join(', ')}`] : []
  })

  const change: Partial<Document> = {}
  const firstSentence = body.trim().split(/[.!?](?:\s|$)|[。！？\n]/, 1)[0]
  const newTitle = clipTitle(headingOf(body) ?? firstSentence ?? '')
  if (!title.trim() && newTitle) change.title = newTitle
  const newText = `${body}\n\n${facts.join('\n')}`
  if (facts.length > 0 && newText !== text) change.text = newText
  return change
}
