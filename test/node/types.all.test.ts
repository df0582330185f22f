import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { run } from '../package/pack.js'
import { root } from '../support/aliases.js'
import { projectFolder, runTsc } from '../support/tsc.js'

const ENTRIES = ['index', 'node/index', 'encryption/index', 'agent/index', 'uploads/index', 'live/index']

test('the declarations need no DOM types in a Node project', async () => {
  const folder = projectFolder()
  await run(root, 'npx', 'tsc', '--emitDeclarationOnly', '--outDir', join(folder, 'dist'))
  writeFileSync(join(folder, 'app.ts'), ENTRIES.map((entry) => `import './dist/${entry}.js'`).join('\n'))
  const options = { files: ['app.ts'], lib: ['es2023'], types: ['node'], skipLibCheck: false }
  const { status, stdout } = runTsc(folder, options)
  expect([stdout, status]).toEqual(['', 0])
})
