/** Lists the small changes that can be made to a source file, and puts a switch for each into its text. */
import { parseAst } from 'vite'
import { OTHER_OPERATORS } from './switches.mjs'

const OTHER_METHODS = {
  min: 'max',
  max: 'min',
  some: 'every',
  every: 'some',
  startsWith: 'endsWith',
  endsWith: 'startsWith',
}
const REMOVABLE_METHODS = /^(filter|slice|sort|toSorted|reverse|toReversed|trim|toLowerCase|toUpperCase)$/
const OTHER_SIGNS = { '&&': '||', '||': '&&', '+=': '-=', '-=': '+=', '++': '--', '--': '++' }
const REMOVABLE_STATEMENTS = /^(Expression|Throw|Break|Continue)Statement$/
const TYPES = /^TS(Type|Interface|Literal|Union|Declare)/

const isText = (node) => node.type === 'TemplateLiteral' || typeof node.value === 'string'
const isLogic = (node) => node.type === 'LogicalExpression' && node.operator !== '??'
const isComparison = (node) => node.type === 'BinaryExpression' && /^([<>]=?|[=!]==?)$/.test(node.operator)

function isRemovable(node) {
  if (node.type === 'ReturnStatement') return !node.argument
  return REMOVABLE_STATEMENTS.test(node.type) && node.expression?.callee?.type !== 'Super'
}

/** The constants that may stand in for a condition, or for one part of it. */
function constantsFor(node, parent) {
  if (parent.test === node && parent.type !== 'SwitchCase') {
    return /^(IfStatement|ConditionalExpression)$/.test(parent.type) ? [true, false] : [false]
  }
  if (isLogic(parent))
    return isLogic(node) && node.operator === parent.operator ? [] : [parent.operator === '&&']
  return isLogic(node) || isComparison(node) ? [true, false] : []
}

function childrenOf(node) {
  const children = Object.values(node).flat()
  return children.filter((child) => child?.type && !TYPES.test(child.type)).sort((a, b) => a.start - b.start)
}

/** The changes are numbered from `firstId`. The text calls `switches.mjs`, under the name `__switches`. */
export function addSwitches(file, source, firstId = 0) {
  const changes = []
  const counts = new Map()
  /** The expressions of which only the truth matters, and not the value. */
  const conditions = new Set()
  const textOf = (node) => source.slice(node.start, node.end)

  function add(node, action) {
    const lines = source.slice(0, node.start).split('\n')
    const code = textOf(node).replace(/\s+/g, ' ')
    // The key has no line number, so a change is found again after edits elsewhere in its file.
    const kind = `${file} ${action} ${code}`
    counts.set(kind, (counts.get(kind) ?? 0) + 1)
    const id = firstId + changes.length
    const place = `${file}:${lines.length}:${lines.at(-1).length + 1}`
    changes.push({ id, key: `${kind} ${counts.get(kind)}`, place, code, action })
    return id
  }

  function withChildren(node) {
    let text = ''
    let position = node.start
    for (const child of childrenOf(node)) {
      // A shorthand property is both its key and its value.
      if (child.start < position) continue
      text += source.slice(position, child.start) + switched(child, node)
      position = child.end
    }
    return text + source.slice(position, node.end)
  }

  function withOwnChange(node, parent) {
    const { type, operator, left, right } = node
    const joinsText = operator === '+' && [left, right].some((side) => side && isText(side))
    if (type === 'BinaryExpression' && OTHER_OPERATORS[operator] && !joinsText) {
      const [id] = OTHER_OPERATORS[operator].map((other) => add(node, `${operator} to ${other}`))
      return `__switches.operate(${id}, '${operator}', (${switched(left, node)}), (${switched(right, node)}))`
    }
    if (type === 'MemberExpression' && parent.callee === node && !node.computed) {
      const { name } = node.property
      const other = Object.hasOwn(OTHER_METHODS, name) && OTHER_METHODS[name]
      if (other || REMOVABLE_METHODS.test(name)) {
        const id = add(node, other ? `${name} to ${other}` : 'remove the call')
        // What stands between the two may hold a closing bracket, a comment and `?.`.
        const gap = source.slice(node.object.end, node.property.start).replace(/(?<!\?)\.$/, '')
        const method = `__switches.isOn(${id}) ? '${other || 'valueOf'}' : '${name}'`
        return `${source.slice(node.start, node.object.start)}${switched(node.object, node)}${gap}[${method}]`
      }
    }
    const text = withChildren(node)
    if (isRemovable(node)) return `{ if (!__switches.isOn(${add(node, 'remove')})) { ${text} } }`
    if (typeof node.value === 'boolean' || operator === '!') {
      return `__switches.negate(${add(node, 'negate')}, ${text})`
    }
    const other = OTHER_SIGNS[operator]
    if (!other) return text
    const changed = left
      ? `(${textOf(left)}) ${other} (${textOf(right)})`
      : textOf(node).replace(operator, other)
    return `__switches.same(__switches.isOn(${add(node, `${operator} to ${other}`)}) ? ${changed} : (${text}))`
  }

  function switched(node, parent) {
    const isTested = (parent.test === node && parent.type !== 'SwitchCase') || parent.operator === '!'
    if (isTested || (isLogic(parent) && (parent.left === node || conditions.has(parent))))
      conditions.add(node)
    const call = conditions.has(node) ? 'decide' : 'replace'
    const force = (text, constant) =>
      `__switches.${call}(${add(node, `always ${constant}`)}, ${constant}, ${text})`
    const text = constantsFor(node, parent).reduce(force, withOwnChange(node, parent))
    if (parent.operator !== '??' || parent.right !== node) return text
    return `(__switches.isOn(${add(node, 'remove the fallback')}) ? undefined : ${text})`
  }

  const program = parseAst(source, { lang: 'ts', preserveParens: false })
  return { text: withChildren(program), changes }
}
