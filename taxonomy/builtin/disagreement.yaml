title: Reasons for disagreement
question: Why did the voters disagree on this text?
source: >-
  The taxonomy of Marta Sandri, Elisa Leonardelli, Sara Tonelli and Elisabetta Jezek, “Why Don’t You Do It Right?
  Analysing Annotators’ Disagreement in Subjective Tasks” (2023), sections 3 and 4 and Appendix B. The wording, the
  invented examples, the lists of easily confused labels and every rule marked “Our addition” are ours.
shape: ranked

rules:
  - "Step 1: find the main source of the disagreement, and choose its category."
  - "Step 2: choose the subtype in that category that describes it best. This is the primary reason."
  - "Step 3: look for a second source. If there is one, choose its category; if not, you are done."
  - "Step 4: choose its subtype. This is the secondary reason, which may share the primary’s category but not its subtype."
  - The primary reason is the one you find most probable.
  - >-
    Our addition: when two reasons fit, imagine the text rewritten without each in turn. The one whose removal would
    bring the voters closest to agreeing is primary. If that is a tie, put first the one that you can point to in
    particular words.

categories:
  - key: Ambiguity
    name: Ambiguity
    question: Can the text be read in several ways, with no telling which is meant?
    definition: The words allow more than one reading, most often because they are figurative.
  - key: Missing_Info
    name: Missing information
    question: Did the voters split because the text is hard to make sense of?
    definition: The reader lacks the information or the context needed to settle what the text means.
  - key: Subjectivity
    name: Subjectivity
    question: Does something in the text draw the voters’ own opinions into their verdict?
    definition: The verdict depends on who is reading, and on their beliefs, background and sensitivity.
  - key: Sloppy_Annotation
    name: Sloppy annotation
    question: Is the split down to a careless vote?
    definition: A voter made a mistake, as happens most when crowd workers are untrained or unmonitored.

labels:
  - key: Analogy
    name: Analogy
    category: Ambiguity
    hotkey: a
    question: Does the text compare one thing to another, or name someone in a roundabout way?
    definition: A figure of speech that describes its subject in terms borrowed from a different domain.
    counts:
      - Similes, metaphors and longer analogies.
      - "Periphrasis: a description or nickname in place of a person’s name."
    exceptions:
      - A stock judging word, such as “clown” or “pig”, is Personal bias.
    examples:
      - text: Our goalkeeper is a revolving door in gloves.
        why: The metaphor may be a joke or a jeer.
      - text: His Majesty of the Hedge Trimmer is up early again.
        why: A periphrasis for a neighbour, fond or scornful.
    confused_with: [Personal_Bias, Word_Play]

  - key: False_Assertion
    name: False assertion
    category: Ambiguity
    hotkey: f
    question: Does the author say what they do not believe, or what the context shows to be wrong?
    definition: An untrue statement that invites an ironic reading. Spotting it takes knowledge of the world.
    counts:
      - The reverse of the author’s view.
      - Claims that are false and exaggerated.
    exceptions:
      - "Our addition: a falsehood that the author sincerely believes does not count. If it is divisive, choose Personal bias."
    examples:
      - text: The council dug this pothole for the Romans.
        why: Knowingly impossible, so a joke or an attack.
      - text: Our striker last scored before electricity was invented.
        why: Exaggeration stated as fact.
    confused_with: [Sarcasm, Personal_Bias]

  - key: Rhetorical_Question
    name: Rhetorical question
    category: Ambiguity
    hotkey: q
    question: Does the text ask a question in order to make a point?
    definition: A question that expects no answer. The point is left unsaid, so readers supply different ones.
    counts:
      - Any such question, whether it is the whole text or a part of it.
    exceptions:
      - A question asked to get an answer.
    examples:
      - text: Did anyone taste this before serving it?
        why: It implies that the food is bad, and perhaps the cook too.
      - text: How hard can it be to park between two lines?
        why: A reproach put as a question.
    confused_with: [Sarcasm, Personal_Bias]

  - key: Sarcasm
    name: Sarcasm
    category: Ambiguity
    hotkey: s
    question: Does the text mean the opposite of what it says, to amuse or to mock?
    definition: Biting words with their meaning reversed. Writing carries no tone of voice, so readers must know the situation or the target.
    counts:
      - Mockery of a person or a topic.
      - Emphasis out of all proportion to the facts.
    exceptions:
      - Mockery that means just what it says.
    examples:
      - text: Superb parking. You only needed three spaces.
        why: The praise is a complaint.
      - text: What a joy, another meeting about meetings.
        why: The delight is not meant, and the target is unclear.
    confused_with: [False_Assertion, Rhetorical_Question]

  - key: Word_Play
    name: Word play
    category: Ambiguity
    hotkey: p
    question: Does the text play with the sound, spelling or senses of words?
    definition: Words are bent or arranged to show off the author’s wit.
    counts:
      - Puns, and names or hashtags altered to carry a second meaning.
      - Acronyms.
      - Alliteration.
    exceptions:
      - A spelling changed by accident is Ungrammatical.
      - "Our addition: everyday acronyms such as LOL or TV show no wit, and do not count."
    examples:
      - text: Another morning lost to Northern Snailways.
        why: The altered name is a pun and a dig.
      - text: Meet the committee of pompous, pointless pen-pushers.
        why: The alliteration makes the insult sound playful.
    confused_with: [Analogy, Ungrammatical]

  - key: Reported_Speech
    name: Reported speech
    category: Ambiguity
    hotkey: r
    question: Does the text pass on what someone else said?
    definition: Words presented as spoken or written earlier. Readers may mistake them for the author’s own.
    counts:
      - Quotations, and speech retold without quotation marks.
      - News headlines.
    exceptions:
      - What the author says now, in their own voice.
    examples:
      - text: My coach said I run like a wardrobe.
        why: The insult is the coach’s, and the author only repeats it.
      - text: "Judge Calls Prize Marrow “a Disgrace” at Village Show"
        why: A headline that quotes someone’s harsh words.
    confused_with: [No_context, Personal_Bias]

  - key: Ungrammatical
    name: Ungrammatical
    category: Missing_Info
    hotkey: u
    question: Do typos or non-standard forms get in the way of understanding?
    definition: Language that readers may misread if they do not share the author’s variety of it.
    counts:
      - Typing errors that hide the meaning.
      - Slang, dialect and other non-standard varieties.
      - Switching between languages.
    exceptions:
      - Mixing up your and you’re, or its and it’s. These slips are common and confuse nobody.
      - Any other slip that leaves the meaning clear.
    examples:
      - text: u lot r propper meltz fr
        why: Only some readers know the slang.
      - text: tel him hes a compete tol
        why: The typos may hide an insult.
    confused_with: [Word_Play, Not_Complete]

  - key: No_context
    name: No context
    category: Missing_Info
    hotkey: c
    question: Does the text point to something the reader cannot see?
    definition: Its meaning depends on a person, page or earlier message that is absent.
    counts:
      - Mentions of other users.
      - Links.
      - Anaphoric or deictic pronouns (he, you, their) with no stated referent.
      - Demonstratives (this, that).
    exceptions:
      - "Our addition: a bare mention or link is not enough. It counts only if seeing what it points to could change a vote."
    examples:
      - text: <user> They should all be thrown out.
        why: “They” could be people or old yoghurts.
      - text: This is so you <url>
        why: The link decides whether it is a compliment.
    confused_with: [Not_Complete, Personal_Bias]

  - key: Not_Complete
    name: Not complete
    category: Missing_Info
    hotkey: i
    question: Is part of the text itself missing?
    definition: The remainder of this category. The text gives incomplete information, and neither of the other two subtypes fits.
    counts:
      - One message lifted from a thread, so that its tone and point are lost.
      - A text with a piece missing, such as its end.
    exceptions:
      - Anything that Ungrammatical or No context already explains.
    examples:
      - text: Five words for the new landlord (1/6)
        why: The rest of the thread holds the verdict.
      - text: Frankly the referee is a complete and utter
        why: It stops before the deciding word.
    confused_with: [No_context, Ungrammatical]

  - key: Personal_Bias
    name: Personal bias
    category: Subjectivity
    hotkey: b
    question: Does the verdict depend on the reader’s own views?
    definition: Voters’ beliefs are rarely known, so infer this from loaded words or a divisive topic.
    counts:
      - Words that readers weigh differently, such as “liar”, “clown”, “pig”, “pathetic”, “racist” or “fascist”.
      - Contested opinions on politics, social movements, vaccines or masks.
    exceptions:
      - "Our addition: an insult made of ordinary judging words belongs here. A vulgar, ableist or intelligence-mocking word is Swearing."
    examples:
      - text: The parking committee are liars.
        why: Fair comment or abuse, depending on your side.
      - text: Driving to school is plain selfish.
        why: Readers who do it feel attacked.
    confused_with: [Swearing, Analogy]

  - key: Swearing
    name: Swearing
    category: Subjectivity
    hotkey: w
    question: Does the text contain a swear word?
    definition: A word that hurts some readers and has lost its force for others.
    counts:
      - Words such as “crap”, “turd”, “prick”, “moron” and “dumb”.
      - Ableist insults, such as “psycho”.
      - Any expression with “shit” in it.
    exceptions:
      - WTF, SMFH and other acronyms that abbreviate “fuck”.
      - "Our addition: if an insult also fits Personal bias, ask whether a polite synonym would end the split. If so, Swearing is primary."
    examples:
      - text: Damn, that was a good pie.
        why: Praise, with a word that some dislike.
      - text: What a crap ending.
        why: Coarse, but aimed at nobody.
    confused_with: [Personal_Bias, Threatening]

  - key: Threatening
    name: Threatening
    category: Subjectivity
    hotkey: t
    question: Does the text threaten someone, or use violent language?
    definition: Verbal violence or menace, to which some readers are more sensitive than others.
    counts:
      - Threats, and warnings of punishment such as prison.
      - Aggressive orders to be silent or to leave, such as “shut up”.
    exceptions:
      - "Our addition: a news report of violence that menaces nobody does not count."
    examples:
      - text: Touch my lunch again and you will regret it.
        why: Office banter to some, a threat to others.
      - text: Zip it and get off my street.
        why: A hostile order with no insult in it.
    confused_with: [Swearing, Personal_Bias]

  - key: Noise
    name: Noise
    category: Sloppy_Annotation
    hotkey: n
    question: Is the right vote obvious, and did someone still cast the other?
    definition: A careless mistake, with nothing in the text to explain it.
    counts:
      - A plainly harmless text voted offensive.
      - A plainly offensive text voted harmless.
    exceptions:
      - "Our addition: choose Noise only if no attentive reader could defend one of the two sides, whatever the vote count. If any other subtype explains the split, choose that instead."
    examples:
      - text: The library opens at nine on Saturdays.
        why: A vote for offensive must be a slip.
      - text: You are worthless and everyone hates you.
        why: So must a vote for harmless.
    confused_with: [Personal_Bias, No_context]
