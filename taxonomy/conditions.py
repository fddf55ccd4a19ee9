"""When a round's later question is asked. static/labeling/questions.js applies the same rule in the browser."""

from collections.abc import Sequence

from typing_extensions import TypedDict

from taxonomy.guideline import Answer


class Condition(TypedDict):
    """Met if the answer to an earlier question contains one of `labels`. The round's first question has index 0."""

    question: int
    labels: list[str]


class FreeTextQuestion(TypedDict):
    prompt: str
    condition: Condition | None


def is_condition_met(condition: Condition | None, earlier_answers: Sequence[Answer]) -> bool:
    """`earlier_answers` has an empty answer for each question that was not asked. A skip asks nothing further."""
    if condition is None:
        return bool(earlier_answers[0])
    return not set(condition["labels"]).isdisjoint(earlier_answers[condition["question"]])
