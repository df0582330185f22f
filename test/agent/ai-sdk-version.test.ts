import { generateText } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { expect, test } from 'vitest'

// The SDK tells its version only to a model.
const model = new MockLanguageModelV3()
await generateText({ model, prompt: 'Hello' }).catch(() => {})
const [sdk] = model.doGenerateCalls[0].headers['user-agent'].split(' ')

test(`the transport runs on ${sdk} under Node ${process.versions.node}`, () => {
  expect(sdk).toMatch(process.env.HOLDPOST_AI_SDK ? /^ai\/7\./ : /^ai\/6\./)
})
