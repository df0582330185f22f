/** A textarea turns every line end into LF, and a form's post turns every one into CRLF. Neither is a person's edit. */

export function hasOnlyCrlf(text: string): boolean {
  return text.includes('\n') && !/(^|[^\r])\n/.test(text)
}

export function withCrlf(text: string): string {
  return text.replace(/\r?\n/g, '\r\n')
}
