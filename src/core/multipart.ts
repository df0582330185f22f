const QUOTE = 34
const CR = 13

const AFTER_NAME = '"\r\n\r\n'

/** A multipart field as far as the end of its first line. `start` and `end` place that line in the body. */
interface MultipartField {
  name: string
  value: string
  start: number
  end: number
  /** The next part begins after this line. */
  isWhole: boolean
}

/** The fields of a multipart body, without its files. A field's headers end in its name, and a file's in its type. */
export function multipartFields(body: ArrayBuffer): MultipartField[] {
  const bytes = new Uint8Array(body)
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true })
  const textOf = (start: number, end: number): string => decoder.decode(bytes.subarray(start, end))
  const isAt = (start: number, text: string): boolean => textOf(start, start + text.length) === text
  const delimiter = `\r\n${textOf(0, 80).split('\r')[0]}`
  const fields: MultipartField[] = []
  for (let quote = bytes.indexOf(QUOTE); quote >= 0; quote = bytes.indexOf(QUOTE, quote + 1)) {
    if (bytes[quote + 1] !== CR || !isAt(quote, AFTER_NAME)) continue
    const opening = bytes.lastIndexOf(QUOTE, quote - 1)
    if (!/\Wname=/i.test(textOf(opening - 6, opening))) continue
    const start = quote + AFTER_NAME.length
    const end = bytes.indexOf(CR, start)
    const [name, value] = [textOf(opening + 1, quote), textOf(start, end)]
    fields.push({ name, value, start, end, isWhole: isAt(end, delimiter) })
  }
  return fields
}
