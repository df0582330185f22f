/** Seeded text that gzip shrinks as much as English prose: words by Zipf's law, the rare ones made up. */

const COMMON = `the of and to a in that it was is for on with as he she at by they we this had not but from
  have be are or an were which you all there been one their has would when will more if no out so said what
  up its about into than them can only other new some could time these two may then do first any my now such
  like our over me even most made after also did many before must through back years where much your way well
  down should because each just those people how too little good very make world still own see work long here
  between both life being under never day same another know while last might great old year off come since
  against go came right used take three house again without place around however home small found thought went
  part once general high upon school every does got left number course until always away something fact water
  though less public put think almost hand enough far took head yet system better set told nothing night end`
const ONSETS = 'b c d f g h l m n p r s t v w st tr pr ch sh'.split(' ')
const VOWELS = 'a e i o u e a ea ou i'.split(' ')
const ENDINGS = 'n r t s l d ng st ed er es ly ing tion ment'.split(' ')
const VOCABULARY_SIZE = 4000
const SENTENCE_WORDS = 18
const CLAUSE_WORDS = 14

/** Gives numbers from 0 up to 1. Neighbouring seeds give unrelated series. */
export function randomOf(seed) {
  let state = Math.imul(seed + 1, 0x85ebca6b)
  return () => {
    state = (state + 0x9e3779b9) | 0
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad)
    return (Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97) >>> 0) / 2 ** 32
  }
}

function makeVocabulary() {
  const random = randomOf(-1)
  const pick = (list) => list[Math.floor(random() * list.length)]
  const words = COMMON.split(/\s+/)
  while (words.length < VOCABULARY_SIZE) {
    const syllables = Array.from({ length: pick([1, 2, 2]) }, () => pick(ONSETS) + pick(VOWELS))
    words.push(syllables.join('') + pick(ENDINGS))
  }
  return words
}

const VOCABULARY = makeVocabulary()

export function prose(seed, length) {
  const random = randomOf(seed)
  const parts = []
  let startsSentence = true
  for (let size = 0; size < length; size += parts.at(-1).length) {
    // The word of rank n comes about 1/n as often as the first.
    const word = VOCABULARY[Math.floor(VOCABULARY_SIZE ** random()) - 1]
    const cased = startsSentence ? word[0].toUpperCase() + word.slice(1) : word
    startsSentence = random() < 1 / SENTENCE_WORDS
    parts.push(cased + (startsSentence ? '. ' : random() < 1 / CLAUSE_WORDS ? ', ' : ' '))
  }
  return parts.join('').slice(0, length)
}
