// Behaviour shared by all pages that extend page.html. Elements opt in with data attributes.

// data-copy="ID" copies the value or the text of that element.
async function copyToClipboard(button) {
  const source = document.getElementById(button.dataset.copy);
  if (source.select) {
    source.select();
  } else {
    getSelection().selectAllChildren(source);
  }
  // navigator.clipboard exists only on HTTPS and on localhost. Elsewhere, the user copies the selection.
  if (!navigator.clipboard) {
    button.textContent = "Press Ctrl+C or ⌘C";
    return;
  }
  await navigator.clipboard.writeText(source.value ?? source.innerText);
  button.textContent = "Copied";
}

// data-all="NAME" sets every checkbox with that name.
function setAllCheckboxes(selectAllCheckbox) {
  for (const checkbox of document.getElementsByName(selectAllCheckbox.dataset.all)) {
    checkbox.checked = selectAllCheckbox.checked;
  }
}

// data-file-names lists the files selected in its form.
function renderFileNames(fileInput) {
  const output = fileInput.form.querySelector("[data-file-names]");
  if (output) output.textContent = [...fileInput.files].map((file) => file.name).join(", ");
}

// data-guard asks for confirmation before the user leaves a form with unsaved input.
function guardUnsavedInput(form) {
  form.addEventListener("input", () => {
    window.onbeforeunload = (event) => event.preventDefault();
  });
  form.addEventListener("submit", () => {
    window.onbeforeunload = null;
  });
}

function createNotice(level, text) {
  const notice = document.createElement("p");
  notice.className = `notice ${level}`;
  notice.textContent = text;
  return notice;
}

// By default, htmx ignores a failed request.
function renderRequestError({ detail }) {
  const message = detail.xhr.status
    ? `The server answered with error ${detail.xhr.status}. Reload the page and try again.`
    : "The request did not reach the server. If you have changed a file since choosing it, choose it again.";
  const notice = createNotice("error", message);
  notice.role = "alert";
  document.getElementById("errors")?.replaceChildren(notice);
}

// Links to each round with answers left in the outbox. Opening its labelling screen sends them.
// labeling/outbox.js defines the storage key format.
function renderUnsentAnswerNotices(placeholder) {
  const keyPrefix = `dissensus:${placeholder.dataset.annotator}:${placeholder.dataset.project}`;
  const countByUrl = new Map();
  for (const key of Object.keys(localStorage)) {
    if (!key.startsWith(keyPrefix)) continue;
    const answersUrl = key.split(":")[2];
    countByUrl.set(answersUrl, (countByUrl.get(answersUrl) ?? 0) + 1);
  }
  for (const [answersUrl, count] of countByUrl) {
    const link = document.createElement("a");
    link.href = `${answersUrl}../label/?unsent`;
    link.textContent = "Send them";
    const notice = createNotice("warning", `Answers that are only in this browser: ${count}. `);
    notice.append(link);
    placeholder.before(notice);
  }
}

// A container that overflows horizontally must be focusable, so that the keyboard can scroll it.
function makeScrollContainersFocusable() {
  for (const container of document.querySelectorAll(".flush, .scroll, pre")) {
    if (container.scrollWidth > container.clientWidth) container.tabIndex = 0;
  }
}

document.addEventListener("click", ({ target }) => {
  if ("print" in target.dataset) print();
  if (target.dataset.copy) copyToClipboard(target);
});
document.addEventListener("change", ({ target }) => {
  if ("submit" in target.dataset) target.form.submit();
  if (target.dataset.all) setAllCheckboxes(target);
  if (target.files?.length) renderFileNames(target);
});
document.addEventListener("htmx:responseError", renderRequestError);
document.addEventListener("htmx:sendError", renderRequestError);
document.querySelectorAll("[data-guard]").forEach(guardUnsavedInput);
document.querySelectorAll("#unsent").forEach(renderUnsentAnswerNotices);
makeScrollContainersFocusable();
