// Converts between DOM ranges and spans of the stored text.
//
// A span is { field, start, end }. Its offsets count code points of the stored text, and never split a grapheme.
// They are computed from the child nodes of `.text`, so a template must not add whitespace inside that element.

// The number of graphemes shown on each side of a match.
const PREVIEW_LENGTH = 30;

const segmenter = new Intl.Segmenter();

function getParagraphs() {
  return [...document.querySelectorAll("#item .text")];
}

// Returns each grapheme of `paragraph` with its text, its offsets in the stored text, and its DOM range.
// A child element, such as a decoded entity, counts as one grapheme. Its data-size is its stored length.
function getGraphemes(paragraph) {
  const graphemes = [];

  function addGrapheme(text, storedLength, range) {
    const start = graphemes.at(-1)?.end ?? 0;
    graphemes.push({ text, start, end: start + storedLength, range });
  }

  for (const node of paragraph.childNodes) {
    if (node.nodeType === Node.ELEMENT_NODE) {
      const range = new Range();
      range.selectNodeContents(node);
      addGrapheme(node.textContent, Number(node.dataset.size), range);
      continue;
    }
    for (const { segment, index } of segmenter.segment(node.data)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + segment.length);
      addGrapheme(segment, [...segment].length, range);
    }
  }
  return graphemes;
}

function joinGraphemes(graphemes) {
  return graphemes.map((grapheme) => grapheme.text).join("");
}

// Returns the span of `graphemes` without leading and trailing whitespace, or null if all are whitespace.
function createTrimmedSpan(paragraph, graphemes) {
  const visibleGraphemes = graphemes.filter((grapheme) => grapheme.text.trim());
  if (visibleGraphemes.length === 0) return null;
  return { field: paragraph.dataset.field, start: visibleGraphemes[0].start, end: visibleGraphemes.at(-1).end };
}

export function spansOverlap(first, second) {
  return first.field === second.field && first.start < second.end && second.start < first.end;
}

function rangesOverlap(first, second) {
  const endsAfterStart = first.compareBoundaryPoints(Range.START_TO_END, second) > 0;
  const startsBeforeEnd = first.compareBoundaryPoints(Range.END_TO_START, second) < 0;
  return endsAfterStart && startsBeforeEnd;
}

function rangeContainsPoint(range, x, y) {
  return [...range.getClientRects()].some((box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom);
}

export function getSelectedSpans() {
  const selection = getSelection();
  if (selection.isCollapsed) return [];
  const selectedRange = selection.getRangeAt(0);
  const spans = [];
  for (const paragraph of getParagraphs()) {
    const graphemes = getGraphemes(paragraph).filter(({ range }) => rangesOverlap(range, selectedRange));
    const span = createTrimmedSpan(paragraph, graphemes);
    if (span) spans.push(span);
  }
  return spans;
}

export function getSpansAtPoint(x, y) {
  const spans = [];
  for (const paragraph of getParagraphs()) {
    for (const { start, end, range } of getGraphemes(paragraph)) {
      if (rangeContainsPoint(range, x, y)) spans.push({ field: paragraph.dataset.field, start, end });
    }
  }
  return spans;
}

// Normalizes letter case, Unicode composition and typographic apostrophes, quotes and dashes.
function normalizeText(text) {
  const plainText = text.replace(/[‘’‚ʼ´`′]/g, "'").replace(/[“”„«»]/g, '"').replace(/[‐‑–—−]/g, "-").normalize("NFKC");
  // The round trip through upper case maps "ß" to "ss".
  const lowerCaseText = plainText.toLowerCase().toUpperCase().toLowerCase();
  return lowerCaseText.replaceAll("ς", "σ").replaceAll("i\u0307", "i");
}

function escapeRegExp(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

// Returns whether the boundary before `graphemes[index]` has a letter or a digit on both sides.
function isInsideWord(graphemes, index) {
  const neighbors = [graphemes[index - 1], graphemes[index]];
  return neighbors.every((grapheme) => grapheme && /^[\p{L}\p{N}]/u.test(grapheme.text));
}

function findParagraphMatches(paragraph, pattern) {
  const graphemes = getGraphemes(paragraph);
  const normalizedTexts = graphemes.map((grapheme) => normalizeText(grapheme.text));
  // Maps each offset in the normalized text to the index of its grapheme.
  const graphemeIndexes = normalizedTexts.flatMap((text, index) => Array(text.length).fill(index));
  const matches = [];
  for (const match of normalizedTexts.join("").matchAll(pattern)) {
    const start = graphemeIndexes[match.index];
    const end = graphemeIndexes[match.index + match[0].length - 1] + 1;
    const span = createTrimmedSpan(paragraph, graphemes.slice(start, end));
    if (!span) continue;
    matches.push({
      span,
      isWholeWord: !isInsideWord(graphemes, start) && !isInsideWord(graphemes, end),
      before: joinGraphemes(graphemes.slice(Math.max(0, start - PREVIEW_LENGTH), start)),
      text: joinGraphemes(graphemes.slice(start, end)),
      after: joinGraphemes(graphemes.slice(end, end + PREVIEW_LENGTH)),
    });
  }
  return matches;
}

// Returns every occurrence of `query` in the item: whole words first, then those inside a word, each in text order.
export function findMatches(query) {
  const words = normalizeText(query).split(/\s+/).filter(Boolean);
  if (words.length === 0) return [];
  const pattern = new RegExp(words.map(escapeRegExp).join("\\s+"), "g");
  const matches = getParagraphs().flatMap((paragraph) => findParagraphMatches(paragraph, pattern));
  return [...matches.filter((match) => match.isWholeWord), ...matches.filter((match) => !match.isWholeWord)];
}

// Adds `span` to the CSS custom highlight `highlightName`, and returns the text of the span.
export function paintSpan({ field, start, end }, highlightName) {
  const paragraph = getParagraphs().find((paragraph) => paragraph.dataset.field === field);
  const graphemes = getGraphemes(paragraph).filter((grapheme) => grapheme.start >= start && grapheme.end <= end);
  // Firefox has this API from version 140 and Safari from 17.2. Without it, only the caption shows the span.
  if (CSS.highlights) {
    if (!CSS.highlights.has(highlightName)) CSS.highlights.set(highlightName, new Highlight());
    for (const { range } of graphemes) CSS.highlights.get(highlightName).add(range);
  }
  return joinGraphemes(graphemes);
}
