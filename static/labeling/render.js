// Writes the state to the DOM. Nothing here changes the state.

import { byId, createElement } from "../dom.js";
import { paintSpan } from "./highlights.js";
import {
  canFlag,
  canSkip,
  firstPicker,
  getLabeledHighlights,
  getOpenQuestion,
  getPreviousCard,
  hasUnsavedEdits,
  isReadOnly,
  outbox,
  questions,
  state,
} from "./state.js";

const STATUS_SUFFIX_BY_ERROR = { "offline": " · offline", "signed-out": " · signed out", "no-access": " · no access" };
const NO_ACCESS_MESSAGE = "Not saved: you were removed from the project, or the round was deleted.";

let renderedResultHtml;

function getActionButton(action) {
  return document.querySelector(`[data-action=${action}]`);
}

// An empty or missing `message` hides the error.
export function renderError(message) {
  byId("error").textContent = message ?? "";
  byId("error").hidden = !message;
}

export function renderCard() {
  const card = state.currentCard;
  byId("item").innerHTML = card?.html ?? "";
  byId("item").hidden = !card;
  byId("empty-queue").hidden = Boolean(card);
  byId("revising").hidden = !card?.isAnswered || state.isPractice;
  renderControls(card);
  renderMessages();
  renderError(card?.errorMessage && `Not saved. ${card.errorMessage} Next discards this answer.`);
  renderDraft();
}

function renderControls(card) {
  const isDisabled = isReadOnly();
  byId("note").disabled = isDisabled;
  getActionButton("unsure").disabled = isDisabled;
  getActionButton("flag").disabled = !canFlag();
  getActionButton("save").disabled = isDisabled && !card?.feedback;
  getActionButton("skip").disabled = !canSkip();
  getActionButton("back").disabled = !getPreviousCard();
  byId("skip").textContent = canSkip() && card.isAnswered ? "Next" : "Skip";
  byId("save").textContent = card && isDisabled ? "Next" : "Save";
}

// Renders the practice feedback, and the annotator's questions with the lead's replies.
export function renderMessages() {
  const card = state.currentCard;
  const container = byId("messages");
  container.innerHTML = card?.feedback ?? "";
  if (!card) return;

  const lines = [];
  for (const { question, reply, author } of card.exchanges ?? []) {
    lines.push(`You asked: ${question}`, `${author} replied: ${reply}`);
  }
  if ((lines.length || card.feedback) && getOpenQuestion()) lines.push(`You asked: ${getOpenQuestion()}`);
  if (isReadOnly() && !card.feedback) lines.push("Checking your answer…");
  if (lines.length === 0) return;

  const paragraphs = lines.map((line) => createElement("p", {}, line));
  container.append(createElement("div", { className: "notice" }, ...paragraphs));
  container.scrollTop = container.scrollHeight;
}

export function renderDraft() {
  getActionButton("unsure").ariaPressed = state.draft.unsure;
  getActionButton("flag").ariaPressed = Boolean(state.draft.question);
  if (questions.isMultiple) renderQuestionControls();
  renderHighlights();
  renderStatus();
}

function renderQuestionControls() {
  const hasCard = Boolean(state.currentCard);
  const number = questions.listAsked().indexOf(questions.current) + 1;
  byId("question-number").textContent = hasCard ? `Question ${number}` : "";
  byId("save").textContent = hasCard && questions.findAdjacent(1) ? "Next" : "Save";
  getActionButton("skip").disabled = !canSkip();
  getActionButton("back").disabled = !questions.findAdjacent(-1) && !getPreviousCard();
}

function renderHighlights() {
  CSS.highlights?.clear();
  const captions = [];
  for (const highlight of getLabeledHighlights()) {
    const label = firstPicker.findLabel(highlight.label);
    const text = paintSpan(highlight, label?.colorClass || "plain");
    captions.push(`${label?.name ?? "Highlighted"}: “${text}”`);
  }
  byId("highlight-summary").textContent = captions.join(" · ");
}

export function renderMode() {
  getActionButton("fast").ariaPressed = !firstPicker.isGuided;
  getActionButton("guided").ariaPressed = firstPicker.isGuided;
}

export function renderStatus() {
  const entries = outbox.getEntries();
  renderSaveStatus(entries);
  if (outbox.connectionError === "no-access" && state.currentCard) renderError(NO_ACCESS_MESSAGE);
  renderProgress();
  renderEmptyQueueMessage(entries.length);
}

function formatSaveStatus(unsentCount, hasFailed) {
  if (hasFailed) return `${unsentCount} not saved`;
  if (unsentCount > 0) return "Saving…";
  return hasUnsavedEdits() ? "Unsaved changes" : "All saved ✓";
}

function renderSaveStatus(entries) {
  const { connectionError } = outbox;
  const hasFailed = entries.some((entry) => connectionError || entry.refusal);
  const suffix = STATUS_SUFFIX_BY_ERROR[connectionError] ?? "";
  const message = state.isPreview ? "" : formatSaveStatus(entries.length, hasFailed) + suffix;

  // A screen reader must announce a failure once, and must not announce each save.
  const status = byId("saving");
  if (status.textContent !== message) status.textContent = message;
  status.ariaLive = hasFailed || connectionError ? "polite" : "off";
  status.classList.toggle("bad", hasFailed);
  byId("sign-in").hidden = connectionError !== "signed-out";
}

function renderProgress() {
  const pendingCount = state.queue.filter((card) => card.isAnswered && !card.revision && !card.errorMessage).length;
  const unansweredCount = state.queue.filter((card) => !card.isAnswered).length;
  const answeredCount = state.savedCount + pendingCount;
  // Items go to whoever asks first, so a person can finish before their share, or go on past it.
  const isLastBatch = state.claimStatus === "done";
  const totalCount = isLastBatch ? Math.min(answeredCount + unansweredCount, state.assignedCount) : state.assignedCount;
  const isPastShare = answeredCount > totalCount || (answeredCount === totalCount && unansweredCount > 0);

  byId("progress").max = Math.max(totalCount, 1);
  byId("progress").value = answeredCount;
  byId("count").textContent = isPastShare ? `${answeredCount} done` : `${answeredCount} / ${totalCount}`;
}

// Selects the message that is visible while there is no current card.
function renderEmptyQueueMessage(unsentCount) {
  let messageName = state.claimStatus;
  // The round must not appear finished while an answer is unsent.
  if (unsentCount > 0 || state.claimStatus === "more") messageName = outbox.connectionError ?? "more";
  if (outbox.connectionError === "no-access") messageName = "no-access";
  for (const message of document.querySelectorAll("[data-status]")) {
    message.hidden = message.dataset.status !== messageName;
  }
  // Replacing unchanged HTML would take the focus from its button.
  if (state.resultHtml && state.resultHtml !== renderedResultHtml) {
    byId("result").innerHTML = state.resultHtml;
    renderedResultHtml = state.resultHtml;
  }
}
