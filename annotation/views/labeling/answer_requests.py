"""The request with which the labelling screen's outbox saves an answer and claims more items."""

from collections.abc import Callable
from typing import Annotated, Any

from django.http import HttpRequest, JsonResponse
from pydantic import BaseModel, Field, ValidationError

from annotation.workflow.labeling.answer_submission import StaleRevisionError
from taxonomy.errors import UserError
from taxonomy.highlights import Highlight

NonNegativeInt64 = Annotated[int, Field(ge=0, lt=2**63)]


class AnswerPayload(BaseModel):
    item_id: NonNegativeInt64 = Field(alias="item")
    labels: list[str] | None
    subround_labels: list[list[str] | None] = Field(default_factory=list, alias="subroundLabels")
    unsure: bool = False
    note: str = ""
    question: str = ""
    highlights: list[Highlight] = Field(default_factory=list)
    seconds: Annotated[float, Field(ge=0, le=10**6)] | None = None
    revision: NonNegativeInt64 = 0


class SaveAnswerRequest(BaseModel):
    # The id of the answer's author. Another user may have signed in on this browser since the answer was given.
    annotator: NonNegativeInt64
    answer: AnswerPayload | None = None
    # The items whose cards the browser already has.
    loaded_item_ids: list[NonNegativeInt64] = Field(default_factory=list, alias="holding")


def respond_to_answer_request(
    request: HttpRequest, annotator_id: int, process_request: Callable[[SaveAnswerRequest], dict[str, Any]]
) -> JsonResponse:
    """Parse the body, and respond with the result of `process_request` or with the error that the outbox expects."""
    try:
        payload = SaveAnswerRequest.model_validate_json(request.body)
    except ValidationError:
        return JsonResponse({"error": "The answer is not in the form that the labelling page sends."}, status=400)
    if payload.annotator != annotator_id:
        return JsonResponse({"error": "Someone else is signed in. Sign in as the answer's author."}, status=401)
    try:
        return JsonResponse(process_request(payload))
    except StaleRevisionError as error:
        return JsonResponse({"error": str(error), "revision": error.revision}, status=409)
    except UserError as error:
        return JsonResponse({"error": str(error)}, status=400)
