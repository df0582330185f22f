import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import os from 'node:os'
import { join } from 'node:path'
import { requireProgram } from '../../scripts/programs.mjs'
import { root } from '../../scripts/run.mjs'

const readPackage = (folder) => JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'))
const outputOf = (command, ...args) => spawnSync(command, args, { encoding: 'utf8' }).stdout ?? ''

/** Node knows no model names on Linux for Arm. */
function processorName() {
  const model = os.cpus()[0]?.model
  if (model && model !== 'unknown') return model
  return /^Model name:\s*(.+)$/m.exec(outputOf('lscpu'))?.[1] ?? 'unknown processor'
}

export function describeEnvironment() {
  const project = readPackage('.')
  const memory = `${Math.round(os.totalmem() / 2 ** 30)} GB of memory`
  return {
    date: new Date().toISOString().slice(0, 10),
    hardware: `${os.availableParallelism()} cores (${processorName()}, ${os.arch()}), ${memory}, ${os.type()}`,
    versions: {
      Holdpost: project.version,
      Chromium: /\d+(\.\d+)+/.exec(outputOf(requireProgram('chromium'), '--version'))?.[0] ?? 'unknown',
      Node: process.versions.node,
      'better-sqlite3': readPackage('dev').devDependencies['better-sqlite3'],
      ...readPackage('bench').dependencies,
    },
  }
}
