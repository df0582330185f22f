/** A demo of a sign-in: `Authorization: Bearer <user name>`, with no password. Replace it before you deploy. */
export function userOf(request: Request): string | undefined {
  const name = /^Bearer (.{1,600})$/i.exec(request.headers.get('authorization') ?? '')?.[1]
  try {
    // A header cannot carry every name, so the page percent-encodes it.
    const user = decodeURIComponent(name ?? '')
    return /^\P{Cc}+$/u.test(user) ? user : undefined
  } catch {
    return undefined
  }
}
