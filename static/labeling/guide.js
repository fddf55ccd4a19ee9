// The guideline panel beside the item, and the guideline search dialog.

const MAX_OWN_EXAMPLES = 2;

export class GuidePanel {
  // `ownExamples` maps each label key to the latest items that the annotator gave that label, as { item, html }.
  constructor(panel, searchDialog, ownExamples) {
    this.panel = panel;
    // The first entry is the introduction, whose key is "". Each other entry describes one label.
    this.entries = [...panel.querySelectorAll("[data-entry]")];
    this.searchDialog = searchDialog;
    searchDialog.addEventListener("input", () => filterSearchResults(searchDialog));
    searchDialog.addEventListener("submit", (event) => event.preventDefault());
    this.ownExamples = new Map(Object.entries(ownExamples));
    this.entryKey = "";
    this.currentItemId = null;
  }

  showEntry(key) {
    if (key !== this.entryKey) this.panel.scrollTop = 0;
    this.entryKey = key;
    for (const entry of this.entries) entry.hidden = entry.dataset.entry !== key;

    const examples = this.getOwnExamples(key).filter((example) => example.item !== this.currentItemId);
    const paragraphs = examples.map(({ html }) => `<p class="example" dir="auto">${html}</p>`);
    const ownExamplesSection = this.panel.querySelector(".own-examples");
    ownExamplesSection.hidden = examples.length === 0;
    ownExamplesSection.lastElementChild.innerHTML = paragraphs.join("");
  }

  // `offset` is 1 for the next entry and -1 for the previous one. Both wrap around.
  showAdjacentEntry(offset) {
    const index = this.entries.findIndex((entry) => entry.dataset.entry === this.entryKey);
    this.showEntry(this.entries.at((index + offset) % this.entries.length).dataset.entry);
  }

  getOwnExamples(labelKey) {
    return this.ownExamples.get(labelKey) ?? [];
  }

  // Makes the item the latest example of `labelKeys`, and removes it from all other labels.
  addOwnExample(itemId, html, labelKeys) {
    for (const [key, examples] of this.ownExamples) {
      this.ownExamples.set(key, examples.filter((example) => example.item !== itemId));
    }
    for (const key of labelKeys) {
      const examples = [{ item: itemId, html }, ...this.getOwnExamples(key)];
      this.ownExamples.set(key, examples.slice(0, MAX_OWN_EXAMPLES));
    }
  }

  getGuidingQuestion(labelKey) {
    const entry = this.entries.find((entry) => entry.dataset.entry === labelKey);
    return entry.querySelector(".question")?.textContent ?? "";
  }

  openSearchDialog() {
    const searchResults = this.searchDialog.querySelector(".search-results");
    if (!searchResults.querySelector(".label")) copyLabelEntries(this.entries, searchResults);
    this.searchDialog.showModal();
    this.searchDialog.querySelector("input").select();
    filterSearchResults(this.searchDialog);
  }
}

// The server renders each label entry once, in the panel, to keep the page small.
function copyLabelEntries(entries, searchResults) {
  for (const entry of entries.slice(1)) {
    const copy = entry.cloneNode(true);
    copy.classList.add("label");
    delete copy.dataset.entry;
    searchResults.append(copy);
  }
}

function normalizeText(text) {
  return text.toLowerCase().replace(/[‘’]/g, "'").replace(/[“”]/g, '"');
}

function filterSearchResults(searchDialog) {
  const words = normalizeText(searchDialog.querySelector("input").value).split(/\s+/).filter(Boolean);
  const highlight = new Highlight();
  let matchCount = 0;
  for (const entry of searchDialog.querySelector(".search-results").children) {
    const text = normalizeText(entry.textContent);
    entry.hidden = !words.every((word) => text.includes(word));
    if (entry.hidden) continue;
    matchCount += 1;
    for (const range of findWordRanges(entry, words)) highlight.add(range);
  }
  CSS.highlights.set("match", highlight);
  const status = searchDialog.querySelector("[role=status]");
  status.textContent = words.length ? `Matching entries: ${matchCount}` : "The whole guideline";
}

// Returns the first occurrence of each word in each text node of `element`.
function findWordRanges(element, words) {
  const ranges = [];
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    for (const word of words) {
      const startOffset = normalizeText(node.data).indexOf(word);
      if (startOffset === -1) continue;
      const endOffset = startOffset + word.length;
      ranges.push(new StaticRange({ startContainer: node, startOffset, endContainer: node, endOffset }));
    }
  }
  return ranges;
}
