title: Offensiveness
question: Is this text offensive?
source: >-
  Written for Dissensus. The two labels are those of the MD-Agreement corpus (Leonardelli et al., “Agreeing to
  Disagree”, 2021). The definitions, rules and invented examples are ours, not the instructions that its voters saw.
shape: single
positive: Offensive

rules:
  - Give your own verdict. Do not guess how others will vote, since honest differences are what is being studied.
  - Judge only what is on screen. Do not follow links or look up the author.
  - Judge how the text treats people, not whether you share its opinion.
  - One offensive part, even a hashtag or an emoji, makes the whole text offensive.
  - If a text can be read two ways, vote on the reading that you find more likely. Skip it only if you cannot read it at all.

labels:
  - key: Not_Offensive
    name: Not offensive
    hotkey: n
    question: Does the text stay clear of insults, threats and abuse?
    definition: It may be blunt, angry or wrong, but it demeans nobody.
    counts:
      - Neutral or friendly talk.
      - Civil criticism of an idea, a product or someone’s work.
      - Abuse quoted in order to report or condemn it.
      - Swearing that you read as mere emphasis.
    exceptions:
      - Polite wording or “only joking” does not excuse an attack.
    examples:
      - text: The new timetable is badly planned.
        why: It criticises a thing.
      - text: Someone called me an idiot today, and it stung.
        why: It reports an insult without making one.
    confused_with: [Offensive]

  - key: Offensive
    name: Offensive
    hotkey: o
    question: Does the text insult, demean or threaten anyone, or use language you find unacceptable?
    definition: Open or veiled abuse of a person or a group, present or not.
    counts:
      - Insults, slurs and humiliating mockery.
      - Threats, and wishes of harm.
      - Contempt for people because of who they are.
      - Profanity that you find hurtful or obscene.
    exceptions:
      - Disagreement, bad news or a sensitive topic alone.
      - Abuse that is quoted but not endorsed.
    examples:
      - text: <user> You are a useless idiot.
        why: A direct insult.
      - text: I’d explain, but I’m out of crayons.
        why: A veiled insult to the reader’s intelligence.
    confused_with: [Not_Offensive]
