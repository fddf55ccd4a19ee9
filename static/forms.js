// Ignores a second submission of a form while the first is loading, as after a double click. The browser would
// discard the first response, with the session cookie or the one-time link in it.

// A download leaves the page open, so the form becomes usable again after this time, or after any input.
const RESUBMIT_DELAY_MS = 10000;

let pendingSubmission = null;

function clearPendingSubmission() {
  pendingSubmission = null;
}

addEventListener("submit", (event) => {
  // htmx has already cancelled the event of a form that it sends.
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
  const { submitter, timeStamp } = event;
  if (pendingSubmission?.submitter === submitter && timeStamp - pendingSubmission.timeStamp < RESUBMIT_DELAY_MS) {
    event.preventDefault();
  } else {
    pendingSubmission = { submitter, timeStamp };
  }
});
addEventListener("input", clearPendingSubmission);
addEventListener("pageshow", clearPendingSubmission);
