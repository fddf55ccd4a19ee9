title: Subjectivity in news
question: Does this sentence convey its author’s own opinion?
source: >-
  The criteria of F. Ruggeri, F. Antici, A. Galassi, K. Korre, A. Muti and A. Barrón-Cedeño, “On the Definition of
  Prescriptive Annotation Guidelines for Language-Agnostic Subjectivity Detection”, as they stood after two pilot
  studies. The wording, the invented examples and every rule marked “Our addition” are ours.
shape: single
positive: SUBJ

rules:
  - Apply these criteria even where your own idea of subjectivity differs. They prepare news for fact-checking.
  - Label one sentence at a time, on its own. The scheme’s authors found that agreement was higher without the surrounding article.
  - Only the subjectivity of the article’s author matters. One criterion under Subjective is enough.
  - >-
    Emotions: a description of the author’s feelings or mood is objective, since a feeling is a fact for whoever has
    it. It turns subjective if it also gives an opinion on something else.
  - >-
    Quotes: an opinion, claim, emotion or viewpoint that explicitly belongs to a third party is objective, however
    strong. Quotation marks that quote someone are enough to show this, at the start of the sentence, at its end or
    both, even if no speaker is named.
  - "Intensifiers: one that comes from the author and expresses their opinion makes the sentence subjective."
  - "Speculation: a guess that draws a conclusion is the author’s reading of events, and so is subjective."
  - "Rhetorical questions: these express an opinion, and so are subjective."
  - "Our addition: objective does not mean true. Do not check the facts."
  - "Our addition: if the author both quotes someone and passes comment, the comment makes the sentence subjective."

labels:
  - key: OBJ
    name: Objective
    hotkey: o
    question: Does the author keep their own opinion out of the sentence?
    definition: The sentence meets none of the criteria for Subjective.
    counts:
      - Plain reports of events.
      - The author’s feelings or mood, simply described.
      - Opinions, claims and emotions explicitly attributed to someone else.
      - Quoted speech, even with only one quotation mark and no named speaker.
    exceptions:
      - A feeling that also passes judgment on something else.
    examples:
      - text: “The plan is a disaster,” one trader said.
        why: The opinion is the trader’s.
      - text: I felt nervous as the ferry left.
        why: It describes a feeling and judges nothing.
    confused_with: [SUBJ]

  - key: SUBJ
    name: Subjective
    hotkey: s
    question: Does the author’s own view show?
    definition: The sentence holds at least one of these, in its author’s voice.
    counts:
      - An explicit opinion, including rhetorical questions and speculation that draws a conclusion.
      - Sarcasm or irony.
      - Exhortations or personal hopes.
      - Discriminating or belittling expressions.
      - Figures of speech that convey an opinion.
      - Conclusions drawn from too few facts.
      - Intensifiers that express an opinion.
    exceptions:
      - Any of these in a third party’s words.
      - Feelings described without an opinion.
    examples:
      - text: The repairs were so very slow.
        why: The intensifiers are the author’s.
      - text: The board will be hoping that nobody notices.
        why: Speculation about motives.
    confused_with: [OBJ]
