/** A demo of a sign-in: the name is the whole credential. Replace this file and server/sign-in.ts. */

const USER_KEY = 'workbench-user'

export const user: string = localStorage.getItem(USER_KEY) ?? 'demo'

export function authorization(name: string = user): Record<string, string> {
  return { Authorization: `Bearer ${encodeURIComponent(name)}` }
}

export function signIn(name: string): void {
  localStorage.setItem(USER_KEY, name)
  location.assign('/')
}

window.addEventListener('storage', ({ key }) => {
  if (key === USER_KEY) location.assign('/')
})
