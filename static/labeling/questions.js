// A round's questions, of which the screen shows one at a time. Most rounds have one.

import { byId, createElement } from "../dom.js";
import { GuidePanel } from "./guide.js";
import { LabelPicker } from "./picker.js";

// Enough for a free-text question.
const MIN_PICKER_HEIGHT_PX = 92;

// `root` is the document, or the content of a later question's template.
function createLabelQuestion(root, prompt, { shape, condition }, ownExamples) {
  const [pickerElement, panel, dialog] = ["picker", "guide", "search"].map((id) => root.getElementById(id));
  const guidePanel = new GuidePanel(panel, dialog, ownExamples);
  return { prompt, condition, guidePanel, pickerElement, picker: new LabelPicker(pickerElement, shape, guidePanel) };
}

// Its answer is the note, whose input moves into `pickerElement`. It has no `picker`.
function createFreeTextQuestion({ prompt, condition }, guidePanel) {
  const label = createElement("label", { htmlFor: "note", className: "muted" }, "In your own words, if you wish:");
  const pickerElement = createElement("section", { className: "panel picker free-text" }, label);
  return { prompt, condition, guidePanel, pickerElement };
}

export class QuestionSequence {
  constructor({ shape, examples, subquestions = [], freeTextQuestion }) {
    const first = createLabelQuestion(document, byId("prompt").textContent, { shape }, examples);
    const later = [...document.querySelectorAll("template.subquestion")].map((template, index) => {
      const content = document.importNode(template.content, true);
      return createLabelQuestion(content, template.dataset.prompt, subquestions[index], {});
    });
    this.labelQuestions = [first, ...later];
    this.all = [...this.labelQuestions];
    if (freeTextQuestion) {
      this.all.push(createFreeTextQuestion(freeTextQuestion, first.guidePanel));
      document.querySelector("main").classList.add("has-free-text");
      byId("note").placeholder = "";
    }
    this.first = first;
    this.current = first;
    this.isMultiple = this.all.length > 1;
    if (!this.isMultiple) return;
    for (const { picker } of this.labelQuestions) picker.enterAction = "go on";
    byId("question-number").hidden = false;
    document.querySelector("main").classList.add("has-questions");
  }

  // Returns the questions that the current answers lead to. taxonomy/conditions.py has the server's copy of the rule.
  listAsked() {
    const asked = [];
    for (const question of this.all) {
      const { condition } = question;
      const source = condition && this.all[condition.question];
      const isMet = asked.includes(source) && source.picker.selectedKeys.some((key) => condition.labels.includes(key));
      if (!condition || isMet) asked.push(question);
    }
    return asked;
  }

  // `offset` is 1 for the next asked question and -1 for the previous one. Returns undefined at either end.
  findAdjacent(offset) {
    const asked = this.listAsked();
    return asked[asked.indexOf(this.current) + offset];
  }

  // Returns the labels for each question after the first, or null for one that is not asked.
  getSubroundLabels() {
    const asked = this.listAsked();
    return this.labelQuestions.slice(1).map((question) => {
      return asked.includes(question) && question.picker.selectedKeys.length ? question.picker.selectedKeys : null;
    });
  }

  loadAnswers(labels, subroundLabels, options) {
    this.showQuestion(this.first);
    [labels, ...this.labelQuestions.slice(1).map((_, index) => subroundLabels?.[index])].forEach((keys, index) => {
      const { picker, guidePanel } = this.labelQuestions[index];
      picker.resetSelection(keys ?? [], options);
      guidePanel.showEntry(keys?.[0] ?? "");
    });
  }

  showQuestion(question) {
    const previous = this.current;
    if (question === previous) return;
    this.current = question;
    previous.pickerElement.replaceWith(question.pickerElement);
    if (previous.guidePanel !== question.guidePanel) {
      previous.guidePanel.panel.replaceWith(question.guidePanel.panel);
      previous.guidePanel.searchDialog.replaceWith(question.guidePanel.searchDialog);
    }
    byId("prompt").textContent = question.prompt;
    const noteInput = previous.pickerElement.querySelector("#note") ?? byId("note");
    if (question.picker) {
      byId("chosen").after(noteInput);
      question.picker.render();
    } else {
      question.pickerElement.append(noteInput);
      byId("chosen").replaceChildren(" ");
      noteInput.focus({ preventScroll: true });
    }
  }

  // Gives every question the height of the tallest, so that the text and the buttons stay in place between them.
  equalizeHeights() {
    // A phone's keyboard resizes the page, and hiding the focused free-text input would close it again.
    if (!this.isMultiple || !this.current.picker) return;
    const visibleElement = this.current.pickerElement;
    const main = document.querySelector("main");
    main.style.removeProperty("--picker-height");
    const heights = this.labelQuestions.map(({ pickerElement }) => {
      if (pickerElement === visibleElement) return pickerElement.offsetHeight;
      visibleElement.after(pickerElement);
      visibleElement.hidden = true;
      const height = pickerElement.offsetHeight;
      visibleElement.hidden = false;
      pickerElement.remove();
      return height;
    });
    main.style.setProperty("--picker-height", `${Math.max(MIN_PICKER_HEIGHT_PX, ...heights)}px`);
  }
}
