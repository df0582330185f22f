/** The origin of a URL that has been normalised, or of an origin. */
export function originOf(url: string): string {
  return url.split('/', 3).join('/')
}

/** A string is a path on `pageOrigin`, or a whole URL, with all below it. A pattern is tested on the whole URL. */
export function matchesRoute(routes: readonly (string | RegExp)[], url: string, pageOrigin: string): boolean {
  const { origin, pathname } = new URL(url)
  return routes.some((route) =>
    typeof route === 'string'
      ? `${origin}${pathname}/`.startsWith(new URL(route, pageOrigin).href.replace(/\/?$/, '/'))
      : url.search(route) >= 0,
  )
}
