// Progress bars of the import page.

const POLL_INTERVAL_MS = 600;

function renderUploadProgress({ detail }) {
  const progressBar = document.getElementById("sent");
  if (progressBar && detail.total) progressBar.value = detail.loaded / detail.total;
}

// Polls the server only while a preview or import request is pending.
function startProgressPolling(progressPanel) {
  const initialHtml = progressPanel.innerHTML;
  setInterval(() => {
    if (document.querySelector("#preview.htmx-request")) {
      htmx.trigger(progressPanel, "poll");
    } else {
      progressPanel.innerHTML = initialHtml;
    }
  }, POLL_INTERVAL_MS);
}

document.addEventListener("htmx:xhr:progress", renderUploadProgress);

const progressPanel = document.getElementById("progress");
if (progressPanel) startProgressPolling(progressPanel);
