// The queue of cards: navigation, submitting answers, and applying the server's responses.

import { byId } from "../dom.js";
import { renderCard, renderDraft, renderError, renderStatus } from "./render.js";
import {
  canSkip,
  findCard,
  firstGuidePanel,
  firstPicker,
  getInput,
  getLabeledHighlights,
  getPreviousCard,
  initialData,
  isReadOnly,
  outbox,
  questions,
  serializeInput,
  state,
} from "./state.js";
import { restartTimer } from "./timer.js";

const POLL_INTERVAL_MS = 15000;

export function startQueue() {
  outbox.callbacks = {
    getLoadedItemIds: () => state.queue.filter((card) => !card.revision).map((card) => card.item),
    onResponse: handleResponse,
    onRejection: handleRejection,
    onStatusChange: renderStatus,
  };
  const unsentEntries = outbox.getEntries();
  unsentEntries.forEach(restoreCard);
  showCard(findCard(initialData.openAt) ?? findNextCard());
  if (state.isPreview) return;

  if (unsentEntries.length) outbox.flush();
  addEventListener("online", () => outbox.flush());
  // Another tab may have sent or added an answer.
  addEventListener("storage", renderStatus);
  setInterval(pollServer, POLL_INTERVAL_MS);
}

// Navigation

// A card with a rejected answer comes before the unanswered ones.
function findNextCard() {
  return state.queue.find((card) => card.errorMessage) ?? state.queue.find((card) => !card.isAnswered);
}

// If `card` is undefined, this shows why the queue is empty.
function showCard(card) {
  const previousCard = state.currentCard;
  const seconds = restartTimer();
  if (previousCard) {
    previousCard.activeSeconds = (previousCard.activeSeconds ?? 0) + seconds;
    previousCard.pendingInput = previousCard.isAnswered ? null : getInput();
  }

  state.currentCard = card;
  firstGuidePanel.currentItemId = card?.item;
  loadInput(card?.pendingInput ?? card ?? {});
  renderCard();
  // In the one-column layout, the page may be scrolled past the text.
  if (card !== previousCard && byId("item").getBoundingClientRect().top < 0) scrollTo(0, 0);
}

function loadInput({ labels, subroundLabels, unsure, note, question, highlights }) {
  state.draft = { unsure: unsure ?? false, question: question ?? "", highlights: highlights ?? [] };
  byId("note").value = note ?? "";
  questions.loadAnswers(labels, subroundLabels, { isEnabled: !isReadOnly() });
  state.initialInputJson = serializeInput();
  state.warnedInputJson = null;
}

// If the current card has a changed earlier answer, the first call only warns, and a second discards the change.
function navigateToCard(card) {
  const inputJson = serializeInput();
  const isChanged = state.currentCard?.isAnswered && inputJson !== state.initialInputJson;
  if (isChanged && inputJson !== state.warnedInputJson) {
    state.warnedInputJson = inputJson;
    renderError("Your change is not saved. Press Enter to save it, or the arrow again to drop it.");
  } else {
    showCard(card);
  }
}

function showQuestion(question) {
  questions.showQuestion(question);
  renderError("");
  renderDraft();
}

export function goBack() {
  const question = questions.findAdjacent(-1);
  const card = getPreviousCard();
  if (question) {
    showQuestion(question);
  } else if (card) {
    navigateToCard(card);
  }
}

// Submitting answers

// Moves to the next question if there is one, and otherwise saves all the answers.
export function saveCard() {
  const card = state.currentCard;
  const { picker } = questions.current;
  if (isReadOnly()) {
    if (card?.feedback) showCard(findNextCard());
  } else if (!picker || picker.selectedKeys.length) {
    const nextQuestion = questions.findAdjacent(1);
    if (nextQuestion) {
      showQuestion(nextQuestion);
    } else {
      submitAnswer(firstPicker.selectedKeys);
    }
  } else if (picker === firstPicker && (state.draft.question || card.isAnswered) && !card.labels && !state.isPractice) {
    // A question without a label, or a change to a skipped item's note.
    submitAnswer(null);
  } else {
    renderError("Choose a label first.");
  }
}

export function skipCard() {
  if (!canSkip()) return;
  const card = state.currentCard;
  if (card.errorMessage) {
    discardRejectedCard(card);
  } else if (card.isAnswered) {
    navigateToCard(state.queue[state.queue.indexOf(card) + 1]);
  } else if (firstPicker.selectedKeys.length) {
    renderError("You chose a label. Enter saves it; to skip, drop it first.");
  } else {
    submitAnswer(null);
  }
}

function discardRejectedCard(rejectedCard) {
  outbox.discardRejectedEntries(rejectedCard.item);
  state.queue = state.queue.filter((card) => card !== rejectedCard);
  showCard(findNextCard());
  outbox.flush();
}

// `labels` is null for a skip, or for a question without a label. The next card does not wait for the server.
export function submitAnswer(labels) {
  const card = state.currentCard;
  if (state.isPreview) {
    showCard(card);
    return;
  }
  const seconds = (card.activeSeconds ?? 0) + restartTimer();
  const answer = {
    item: card.item,
    labels,
    subroundLabels: labels ? questions.getSubroundLabels() : [],
    unsure: state.draft.unsure,
    note: byId("note").value,
    question: state.draft.question,
    highlights: labels ? getLabeledHighlights() : [],
    seconds: Math.round(100 * seconds) / 100,
    revision: card.revision ?? 0,
  };
  try {
    outbox.addAnswer(answer, card.html);
  } catch {
    renderError("Not saved: this browser has no room to keep the answer. Free some of its storage.");
    return;
  }
  Object.assign(card, answer, { isAnswered: true, errorMessage: null, activeSeconds: 0, pendingInput: null });
  if (state.isPractice) {
    showCard(card);
  } else {
    recordOwnExample(card.item, labels ?? []);
    showCard(findNextCard());
  }
}

function recordOwnExample(itemId, labels) {
  const html = [...byId("item").querySelectorAll(".text")].map((paragraph) => paragraph.innerHTML).join(" ");
  firstGuidePanel.addOwnExample(itemId, html, firstPicker.isRanked ? labels.slice(0, 1) : labels);
}

// Server responses

function pollServer() {
  const isWaitingForItems = !state.currentCard && state.claimStatus !== "done";
  if (isWaitingForItems || outbox.getNextPendingEntry()) outbox.flush();
}

function handleResponse(body, answer) {
  state.claimStatus = body.supply;
  state.savedCount = body.done;
  state.assignedCount = body.share;
  state.resultHtml = body.result ?? state.resultHtml;

  const answeredCard = answer && findCard(answer.item);
  if (answeredCard) {
    answeredCard.revision = body.revision;
    answeredCard.feedback = body.feedback;
  }
  removeUnclaimedCards(body.held);
  state.queue.push(...body.cards.filter((card) => !findCard(card.item)));

  if (!state.queue.includes(state.currentCard)) {
    showCard(findNextCard());
  } else if (state.isPractice && state.currentCard === answeredCard) {
    showCard(answeredCard);
  }
}

// A claim ends when, for example, another tab answers the item. The current card stays unless the round is closed.
function removeUnclaimedCards(claimedItemIds) {
  state.queue = state.queue.filter((card) => {
    if (card.isAnswered || claimedItemIds.includes(card.item)) return true;
    return card === state.currentCard && state.claimStatus !== "closed";
  });
}

function handleRejection(entry) {
  const card = restoreCard(entry);
  // Never replace the current card, because the next key press is meant for it.
  if (!state.currentCard || state.currentCard === card) {
    showCard(card);
  } else {
    renderError(`An earlier answer was not saved. ${card.errorMessage} It comes back after this item.`);
  }
  // Refresh the claim status after the current flush, because the round may have closed.
  setTimeout(() => outbox.flush());
}

// Copies an outbox entry to its card, which is appended to the queue if it is missing, and returns the card.
function restoreCard({ answer, html, refusal }) {
  let card = findCard(answer.item);
  if (!card) {
    card = { html };
    state.queue.push(card);
  }
  Object.assign(card, answer, { isAnswered: true, errorMessage: refusal });
  return card;
}
