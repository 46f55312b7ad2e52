// A query as patterns, all of which must match: one for each "quoted phrase", and one for each word in its forms.

const WORD_START = "(?<![\\p{L}\\p{N}])";
const WORD_END = "(?![\\p{L}\\p{N}])";
const SHORTEST_STEM = 3;
const LANGUAGES = [
  { letters: /^[a-z]+$/, endings: "ations ation ating ated ates ate ments ment ions ying ing ion ies ied es ed s e y" },
  { letters: /^[а-яё]+$/, endings: "ами ями ого его ому ить ать ых ой ей ий ый ая ое ые ов ам ах ом ем ил ал а я о е ы и у ю ь" },
].map(({ letters, endings }) => ({ letters, endings: endings.split(" ") }));

// Letters that are also typed without their marks, as "ё" and "é" are: for each plain letter, all its spellings.
const SPELLINGS = {};
const withoutMarks = (words) => words.replace(/[à-žё]/g, (letter) => letter.normalize("NFD")[0]);
for (const letter of "àáâãäåāăąçćčďèéêëēėęěğìíîïīñńňòóôõöōőřśşšţťùúûüūůűýÿźżžё") {
  SPELLINGS[withoutMarks(letter)] = (SPELLINGS[withoutMarks(letter)] ?? withoutMarks(letter)) + letter;
}

const escaped = (words) => words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
const literal = (words) => escaped(words).replace(/\p{L}/gu, (letter) => (SPELLINGS[letter] ? `[${SPELLINGS[letter]}]` : letter));
const withoutPunctuation = (word) => word.replace(/^[¿¡«‘'`([]+|[?!.,;:…»’'`)\]？！。，]+$/g, "");

function patternsOf(query) {
  const sources = [];
  for (const [, phrase, word] of withoutMarks(query.toLowerCase()).matchAll(/["“]([^"“”]*)["”]?|(\S+)/g)) {
    if (word) sources.push(wordPattern(word));
    else if (phrase.trim()) sources.push(phrase.trim().split(/\s+/).map(literal).join("\\s+"));
  }
  return [...new Set(sources)].map((source) => new RegExp(source, "iu"));
}

// As typed it may be part of a longer name. One as short as "ran" must start a word, or it would find "branch".
function wordPattern(word) {
  const bare = withoutPunctuation(word);
  if (bare !== word && /[\p{L}\p{N}]/u.test(bare)) return `${literal(word)}|${wordPattern(bare)}`;
  const language = LANGUAGES.find(({ letters }) => letters.test(word));
  if (!language) return literal(word);
  const asTyped = word.length > SHORTEST_STEM ? literal(word) : WORD_START + literal(word);
  return `${WORD_START}(?:${formsOf(word, language.endings).join("|")})${WORD_END}|${asTyped}`;
}

function formsOf(word, endings) {
  const base = Object.hasOwn(data.baseForms, word) ? data.baseForms[word] : word;
  const irregular = Object.keys(data.baseForms).filter((form) => data.baseForms[form] === base);
  const regular = stemsOf(base, endings).map((stem) => `${literal(stem)}(?:${stem.at(-1)}?(?:${endings.map(literal).join("|")}))?`);
  return [...regular, ...irregular];
}

// "stopped" gives "stopped", "stopp" and "stop". A stem that is no word costs nothing: it matches nothing.
function stemsOf(word, endings) {
  const stems = [word];
  for (const ending of endings) {
    const stem = word.slice(0, -ending.length);
    if (!word.endsWith(ending) || stem.length < SHORTEST_STEM) continue;
    stems.push(stem);
    if (stem.length > SHORTEST_STEM && stem.at(-1) === stem.at(-2)) stems.push(stem.slice(0, -1));
  }
  return stems;
}

// What a chat itself said comes before what it was told.
const ownMatches = (root) => root.querySelector(".conversation:has(mark)") ?? root;

// Marks every match under `root`, and opens the folds that hide one. A match may run across elements.
function highlight(root, patterns) {
  if (!patterns.length) return root;
  const anyPattern = new RegExp(patterns.map((pattern) => pattern.source).join("|"), "giu");
  for (const block of root.querySelectorAll(".title, .excerpt, .typed, .prose, .brief, .output, .action")) {
    markMatches(block, [...block.textContent.matchAll(anyPattern)]);
  }
  for (const fold of ownMatches(root).querySelectorAll("details:has(mark)")) fold.open = true;
  return root;
}

function markMatches(block, matches) {
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  // From the end, so that splitting a node moves nothing that is still to be marked.
  let nodeStart = block.textContent.length;
  for (const node of nodes.reverse()) {
    nodeStart -= node.length;
    while (matches.length) {
      const { index, 0: found } = matches.at(-1);
      markPart(node, Math.max(index - nodeStart, 0), Math.min(index + found.length - nodeStart, node.length));
      if (index < nodeStart) break;
      matches.pop();
    }
  }
}

function markPart(node, start, end) {
  if (start >= end) return;
  node.splitText(end);
  const part = node.splitText(start);
  part.replaceWith(el("mark", part.data));
}
