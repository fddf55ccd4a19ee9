// Stores each answer in localStorage until the server acknowledges it, and sends the answers in order.
//
// Each answer has its own storage key, "dissensus:ANNOTATOR:URL:SEQUENCE:ITEM", so that two tabs never overwrite each
// other's answers. The value is { key, sequence, answer, html, refusal }, where `refusal` is the server's error message
// for a rejected answer. Entries outlive an upgrade of the server, so this format must not change.

const RETRY_DELAY_MS = 2000;
const REQUEST_TIMEOUT_MS = 20000;
const SIGNED_OUT_STATUSES = [401, 403];

// Read for each request, because signing in again changes the token.
function getCsrfToken() {
  return document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];
}

function storeEntry(entry) {
  localStorage.setItem(entry.key, JSON.stringify(entry));
}

export class Outbox {
  constructor(url, annotatorId) {
    this.url = url;
    this.annotatorId = annotatorId;
    this.keyPrefix = `dissensus:${annotatorId}:${url}:`;
    this.lastSequence = 0;
    this.isSending = false;
    this.retryTimer = null;
    // "offline", "signed-out" or "no-access" if the last request failed, otherwise null.
    this.connectionError = null;
    // The caller sets this to an object with these functions:
    //   getLoadedItemIds()          returns the items whose cards the server need not send again
    //   onResponse(body, answer)    a request succeeded; `answer` is undefined if it only claimed items
    //   onRejection(entry)          the server rejected an answer
    //   onStatusChange()            the entries or `connectionError` may have changed
    this.callbacks = null;
  }

  getEntries() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.keyPrefix)).sort();
    // Another tab may remove an entry after its key was listed.
    return keys.map((key) => JSON.parse(localStorage.getItem(key))).filter(Boolean);
  }

  getNextPendingEntry() {
    return this.getEntries().find((entry) => !entry.refusal);
  }

  // Throws if localStorage is full.
  addAnswer(answer, html) {
    // Keys must sort in insertion order, even if the system clock is set back.
    const lastStoredSequence = this.getEntries().at(-1)?.sequence ?? 0;
    const sequence = Math.max(Date.now(), this.lastSequence + 1, lastStoredSequence + 1);
    this.lastSequence = sequence;
    storeEntry({ key: `${this.keyPrefix}${sequence}:${answer.item}`, sequence, answer, html });
    this.discardRejectedEntries(answer.item);
    this.flush();
  }

  discardRejectedEntries(itemId) {
    for (const entry of this.getEntries()) {
      if (entry.refusal && entry.answer.item === itemId) localStorage.removeItem(entry.key);
    }
  }

  // Sends all pending entries, one at a time. With none pending, it sends one request that only claims items.
  async flush() {
    if (this.isSending) {
      this.callbacks.onStatusChange();
      return;
    }
    clearTimeout(this.retryTimer);
    this.isSending = true;
    do {
      this.callbacks.onStatusChange();
      this.connectionError = await this.sendEntry(this.getNextPendingEntry()).catch(() => "offline");
    } while (!this.connectionError && this.getNextPendingEntry());
    this.isSending = false;
    if (this.connectionError) this.retryTimer = setTimeout(() => this.flush(), RETRY_DELAY_MS);
    this.callbacks.onStatusChange();
  }

  // Returns the new value of `connectionError`.
  async sendEntry(entry) {
    const payload = { annotator: this.annotatorId, answer: entry?.answer, holding: this.callbacks.getLoadedItemIds() };
    const response = await fetch(this.url, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-CSRFToken": getCsrfToken() },
      body: JSON.stringify(payload),
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    if (SIGNED_OUT_STATUSES.includes(response.status)) return "signed-out";
    if (response.status === 404) return "no-access";
    if (response.status >= 500) return "offline";

    const body = await response.json();
    if (response.ok) {
      if (entry) this.acknowledgeEntry(entry, body.revision);
      this.callbacks.onResponse(body, entry?.answer);
    } else if (entry) {
      this.rejectEntry(entry, body);
    }
    return null;
  }

  acknowledgeEntry(entry, revision) {
    localStorage.removeItem(entry.key);
    // A later answer to the same item, added during the request, is now based on this revision.
    for (const laterEntry of this.getEntries()) {
      if (laterEntry.answer.item !== entry.answer.item) continue;
      laterEntry.answer.revision = revision;
      storeEntry(laterEntry);
    }
  }

  rejectEntry(entry, { error, revision }) {
    // Another tab has sent and removed the entry.
    if (!localStorage.getItem(entry.key)) return;
    entry.refusal = error;
    entry.answer.revision = revision ?? entry.answer.revision;
    storeEntry(entry);
    this.callbacks.onRejection(entry);
  }
}
