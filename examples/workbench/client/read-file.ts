import { type Document, MAX_TEXT_BYTES } from '../shared.js'
import { clipTitle, headingOf } from './titles.js'

type FileFault = 'notUtf8' | 'notText' | 'tooLarge'

/** Turns a text or Markdown file into a document, or names what is wrong with it. */
export async function readFile(file: File): Promise<Document | FileFault> {
  if (file.size > MAX_TEXT_BYTES) return 'tooLarge'
  const bytes = await file.arrayBuffer()
  let text: string
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes)
  } catch {
    return 'notUtf8'
  }
  if (text.includes('\0')) return 'notText'
  // A textarea would change the line endings at the first keystroke, and every line would look edited.
  text = text.replace(/\r\n?/g, '\n')
  return { title: clipTitle(headingOf(text) ?? file.name.replace(/(?<=.)\.\w+$/, '')), text }
}
