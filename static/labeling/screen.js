// The entry point of the labelling screen: it defines the actions that edit the draft, and binds all events.
// The server renders the cards and validates the answers.
//
// templates/labeling/screen.html must preload every module, so that the browser requests them in parallel.

import { byId } from "../dom.js";
import { HighlightDialog } from "./highlight_dialog.js";
import { getSelectedSpans, getSpansAtPoint, spansOverlap } from "./highlights.js";
import { handleKeydown } from "./keyboard.js";
import { goBack, saveCard, skipCard, startQueue, submitAnswer } from "./queue.js";
import { renderDraft, renderError, renderMessages, renderMode, renderStatus } from "./render.js";
import {
  canFlag,
  firstGuidePanel,
  firstPicker,
  getLastAnsweredQuestion,
  getOpenQuestion,
  hasUnsavedEdits,
  initialData,
  isReadOnly,
  questions,
  state,
} from "./state.js";

const DOUBLE_TAP_MS = 300;
const DOUBLE_CLICK_RADIUS_PX = 20;
const MODE_PREFERENCE_KEY = `dissensus-preference:${initialData.annotator}:mode`;
const SHORTCUTS_PREFERENCE_KEY = `dissensus-preference:${initialData.annotator}:shortcuts`;

// A button names its action in data-action, and keyboard.js maps shortcuts to the same names.
const ACTIONS = {
  save: saveCard,
  skip: skipCard,
  back: goBack,
  undo: () => questions.current.picker?.undoSelection(),
  unsure: toggleUnsure,
  note: () => byId("note").focus(),
  flag: openQuestionDialog,
  highlight: openHighlightDialog,
  previousEntry: () => questions.current.guidePanel.showAdjacentEntry(-1),
  nextEntry: () => questions.current.guidePanel.showAdjacentEntry(1),
  search: () => questions.current.guidePanel.openSearchDialog(),
  help: () => byId("help").showModal(),
  fast: () => setGuidedMode(false),
  guided: () => setGuidedMode(true),
  toggleMode: () => setGuidedMode(!firstPicker.isGuided),
};

const highlightDialog = new HighlightDialog(isHighlighted, toggleHighlight);
let previousClick = null;

function runAction(name) {
  ACTIONS[name]();
}

function setGuidedMode(isGuided) {
  localStorage.setItem(MODE_PREFERENCE_KEY, isGuided ? "guided" : "fast");
  for (const { picker } of questions.labelQuestions) picker.setGuidedMode(isGuided);
  questions.equalizeHeights();
  renderMode();
}

// Editing the draft

function handleLabelChange(selectedKey, errorMessage) {
  if (selectedKey && questions.current === questions.first) {
    state.draft.highlights = state.draft.highlights.map((highlight) => {
      return highlight.isLabelPending ? { ...highlight, label: selectedKey, isLabelPending: false } : highlight;
    });
  }
  getSelection().removeAllRanges();
  renderError(errorMessage);
  renderDraft();
}

function toggleUnsure() {
  if (isReadOnly()) return;
  state.draft.unsure = !state.draft.unsure;
  renderDraft();
}

function openQuestionDialog() {
  if (!canFlag()) return;
  byId("question").value = getOpenQuestion();
  byId("flag").showModal();
}

function handleQuestionSubmit() {
  // An empty follow-up keeps the answered question.
  state.draft.question = byId("question").value.trim() || getLastAnsweredQuestion();
  // An answered practice card has no Save button, so its question is sent at once.
  if (isReadOnly()) submitAnswer(state.currentCard.labels);
  renderMessages();
  renderDraft();
}

function openHighlightDialog() {
  if (!isReadOnly()) highlightDialog.open();
}

function isHighlighted(span) {
  return state.draft.highlights.some((highlight) => spansOverlap(highlight, span));
}

function getHighlightsOutside(spans) {
  return state.draft.highlights.filter((highlight) => !spans.some((span) => spansOverlap(highlight, span)));
}

// The new highlights get the last selected label. If there is none, or it already has a highlight, they are marked
// `isLabelPending`, and the next selected label replaces it.
function addHighlights(spans) {
  if (isReadOnly()) return;
  const otherHighlights = getHighlightsOutside(spans);
  const label = firstPicker.selectedKeys.at(-1);
  const isLabelPending = !label || otherHighlights.some((highlight) => highlight.label === label);
  state.draft.highlights = [...otherHighlights, ...spans.map((span) => ({ ...span, label, isLabelPending }))];
  renderDraft();
}

function removeHighlights(spans) {
  if (isReadOnly()) return;
  state.draft.highlights = getHighlightsOutside(spans);
  renderDraft();
}

// `span` is undefined if the typed words have no match.
function toggleHighlight(span) {
  if (!span) {
    renderError("Those words are not in the text.");
    return;
  }
  renderError("");
  if (isHighlighted(span)) {
    removeHighlights([span]);
  } else {
    addHighlights([span]);
  }
}

// Pointer input

// A clicked button that kept the focus would receive the next Enter.
function preventButtonFocus(event) {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  document.activeElement.blur();
}

// The second click of a double click would undo the first, or hit the button that the first rendered in its position.
function suppressDoubleClick(event) {
  const button = event.target.closest("button");
  // A click from the keyboard or from a script has detail 0.
  if (!button || event.detail === 0) return;
  const firstClick = previousClick;
  previousClick = { button, x: event.clientX, y: event.clientY, timeStamp: event.timeStamp };
  if (!firstClick) return;

  const distance = Math.hypot(event.clientX - firstClick.x, event.clientY - firstClick.y);
  if (distance > DOUBLE_CLICK_RADIUS_PX) return;
  if (button === firstClick.button && button.matches("[data-action=back], [data-action=undo], #next-match")) return;

  const isDoubleTap = event.pointerType === "touch" && event.timeStamp - firstClick.timeStamp < DOUBLE_TAP_MS;
  if (event.detail > 1 || isDoubleTap) {
    event.preventDefault();
    event.stopPropagation();
  }
}

function handleClick({ target }) {
  if (target.closest("[data-close]")) target.closest("dialog").close();
  const actionButton = target.closest("[data-action]");
  if (actionButton) runAction(actionButton.dataset.action);
}

function handleItemClick({ clientX, clientY }) {
  if (getSelection().isCollapsed && state.draft.highlights.length) removeHighlights(getSpansAtPoint(clientX, clientY));
}

function handleSelectionChange() {
  const spans = getSelectedSpans();
  if (spans.length) addHighlights(spans);
}

// Startup

for (const { picker } of questions.labelQuestions) picker.onChange = handleLabelChange;
document.addEventListener("keydown", (event) => handleKeydown(event, runAction));
document.addEventListener("click", suppressDoubleClick, { capture: true });
document.addEventListener("click", handleClick);
// Not pointerup, which does not fire when the user drags the selection handles of a touch screen.
document.addEventListener("selectionchange", handleSelectionChange);
document.querySelector("main").addEventListener("mousedown", preventButtonFocus);
byId("item").addEventListener("click", handleItemClick);
byId("flag").addEventListener("submit", handleQuestionSubmit);
byId("flag").addEventListener("close", renderStatus);
addEventListener("resize", () => questions.equalizeHeights());
byId("note").addEventListener("input", renderStatus);
byId("question").addEventListener("input", renderStatus);
byId("shortcuts").addEventListener("change", ({ target }) => {
  localStorage.setItem(SHORTCUTS_PREFERENCE_KEY, target.checked);
});
addEventListener("beforeunload", (event) => {
  if (hasUnsavedEdits()) event.preventDefault();
});

byId("shortcuts").checked = localStorage.getItem(SHORTCUTS_PREFERENCE_KEY) !== "false";
setGuidedMode(localStorage.getItem(MODE_PREFERENCE_KEY) === "guided");
startQueue();
if (state.isPreview && firstPicker.findLabel(initialData.focus)) firstGuidePanel.showEntry(initialData.focus);
