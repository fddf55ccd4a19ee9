// The state of the labelling screen, its components, and read-only queries on them.

import { byId } from "../dom.js";
import { Outbox } from "./outbox.js";
import { QuestionSequence } from "./questions.js";

// Built in annotation/views/labeling.
export const initialData = JSON.parse(byId("state").textContent);

export const state = {
  isPractice: Boolean(initialData.isPractice),
  // The guideline editor embeds the screen as a preview, which sends no requests.
  isPreview: Boolean(initialData.isPreview),

  // Every server response updates these four.
  claimStatus: initialData.supply,
  savedCount: initialData.done,
  assignedCount: initialData.share,
  resultHtml: initialData.result,

  // The cards in display order. A card has `item` (the item id) and `html`, and may have:
  //   isAnswered     true once it is submitted; it then has the answer's fields, with `labels` null for a skip
  //   revision       set once the server has stored an answer
  //   errorMessage   why the server rejected its answer
  //   feedback       in a practice round, HTML that explains the correct answer
  //   exchanges      earlier questions with the lead's replies
  //   pendingInput   the input that was on screen when the user left it unanswered
  //   activeSeconds  the time spent on it since its last submission
  queue: [...initialData.earlier.map((card) => ({ ...card, isAnswered: true })), ...initialData.cards],
  // Undefined while there is no card to show.
  currentCard: undefined,
  // The input for the current card, except the labels (in `questions`) and the note (in its input element).
  draft: { unsure: false, question: "", highlights: [] },
  // The serialized input when the current card was shown, and when the user was last warned of unsaved changes.
  initialInputJson: null,
  warnedInputJson: null,
};

export const questions = new QuestionSequence(initialData);
// Highlights and the annotator's own examples belong to the first question.
export const { picker: firstPicker, guidePanel: firstGuidePanel } = questions.first;
export const outbox = new Outbox(initialData.url, initialData.annotator);

export function findCard(itemId) {
  return state.queue.find((card) => card.item === itemId);
}

// A practice round does not allow going back.
export function getPreviousCard() {
  if (state.isPractice) return undefined;
  if (!state.currentCard) return state.queue.at(-1);
  return state.queue[state.queue.indexOf(state.currentCard) - 1];
}

// In a practice round, an answered card stays on screen with its feedback, and cannot be changed.
export function isReadOnly() {
  const card = state.currentCard;
  if (!card) return true;
  return Boolean(state.isPractice && card.isAnswered && !card.errorMessage);
}

// In a practice round, the feedback can be flagged too.
export function canFlag() {
  return !isReadOnly() || Boolean(state.currentCard?.feedback);
}

// In a practice round, the only use of Skip is to discard a rejected answer.
export function canSkip() {
  const card = state.currentCard;
  if (!card) return false;
  // A skip applies to the whole item, so a later question cannot be skipped.
  if (questions.current !== questions.first && !card.isAnswered && !card.errorMessage) return false;
  return !state.isPractice || Boolean(card.errorMessage);
}

export function getInput() {
  return {
    ...state.draft,
    labels: firstPicker.selectedKeys,
    subroundLabels: questions.getSubroundLabels(),
    note: byId("note").value,
  };
}

export function serializeInput() {
  return JSON.stringify(getInput());
}

// Returns the draft's highlights in the server's format. One without a selected label gets the first selected label.
export function getLabeledHighlights() {
  return state.draft.highlights.map(({ field, start, end, label }) => {
    const selectedLabel = firstPicker.selectedKeys.includes(label) ? label : firstPicker.selectedKeys[0];
    return { field, start, end, label: selectedLabel };
  });
}

export function getLastAnsweredQuestion() {
  return state.currentCard.exchanges?.at(-1)?.question ?? "";
}

// Returns the draft's question, or "" if a lead has replied to it, so that the next one is a follow-up.
export function getOpenQuestion() {
  return state.draft.question === getLastAnsweredQuestion() ? "" : state.draft.question;
}

function hasTextInput({ note, question, highlights }) {
  return Boolean(note.trim() || question || highlights.length);
}

// Returns whether leaving the page would discard a changed earlier answer, a note, a question or a highlight.
export function hasUnsavedEdits() {
  if (state.isPreview) return false;
  const otherCards = state.queue.filter((card) => card !== state.currentCard);
  if (otherCards.some((card) => card.pendingInput && hasTextInput(card.pendingInput))) return true;
  if (isReadOnly()) return false;
  if (byId("flag").open && byId("question").value.trim() !== getOpenQuestion()) return true;
  if (state.currentCard.isAnswered) return serializeInput() !== state.initialInputJson;
  return hasTextInput(getInput());
}
