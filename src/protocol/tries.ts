/** What a client and a gateway agree on. A try is one forwarding of an operation to the app. */

/** On a request: `<store id>/<try number>`. Each copy of a try gets that try's one result. */
export const TRY = 'holdpost-try'
/** On a try's stored result, and on no other answer. */
export const RESULT = 'holdpost-result'
/** `first` if this very request had the try forwarded. */
export type ResultMark = 'first' | 'replayed'
/** On a result that is a redirect: its real status. It travels as a 207, so that no browser follows it. */
export const REDIRECT = 'holdpost-redirect'
