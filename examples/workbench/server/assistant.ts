/** A few rules that stand in for a model. To use a model, replace `answer` and keep its caller. */
import { setTimeout as sleep } from 'node:timers/promises'
import type { AnswerPart, Document, Message } from '../shared.js'
import { WORDS } from './assistant-words.js'
import { findFacts, KINDS, titleFor, withFactLines } from './facts.js'

const ASKS_FOR_TITLE = /\btitle|标题|tiêu đề/i
const ASKS_FOR_FACTS = /\b(list|fact|date|email)|列出|日期|邮箱|liệt kê|ngày/i
const ASKS_FOR_BOTH = /\bfill|填|điền/i
/** The rules need no time. The pause lets you watch the answer stream. */
const WORD_MS = 25

const FACT_NAMES = Object.values(WORDS).map(({ facts }) => facts)

/** Gives the answer piece by piece, and last the edit that it proposes, if any. It changes nothing itself. */
export async function* answer({ question, language, document }: Message): AsyncGenerator<AnswerPart> {
  const words = WORDS[language]
  const asks = (rule: RegExp): boolean => rule.test(question.normalize())
  const said: string[] = []
  const edit: Partial<Document> = {}

  if (asks(ASKS_FOR_TITLE) || (asks(ASKS_FOR_BOTH) && !document.title.trim())) {
    const title = titleFor(document.text)
    if (title && title !== document.title) edit.title = title
    said.push(edit.title ? words.title(edit.title) : words.noTitle)
  }
  if (asks(ASKS_FOR_FACTS) || asks(ASKS_FOR_BOTH)) {
    const text = withFactLines(document.text, words.facts, FACT_NAMES)
    const hasFacts = KINDS.some((kind) => findFacts(text, kind).length > 0)
    if (text !== document.text) edit.text = text
    said.push('text' in edit ? words.list : hasFacts ? words.listIsRight : words.noFacts, words.scope)
  }
  const proposes = Object.keys(edit).length > 0
  if (proposes) said.push(words.unchanged)

  for (const text of (said.join(' ') || words.help).split(/(?<=[ ，。、])/)) {
    yield { text }
    await sleep(WORD_MS)
  }
  if (proposes) yield { edit }
}
