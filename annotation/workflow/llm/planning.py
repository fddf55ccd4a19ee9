"""Selecting a job's items and building its prompts, without sending or storing anything."""

import hashlib
import math
import random
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.models import Item, Judgment, Layer, LlmJob, LlmRequest, Member, Outcome, Round, Slot
from annotation.workflow.items.cards import build_item_cards
from annotation.workflow.items.evidence import load_round_evidence
from annotation.workflow.llm import prompts
from annotation.workflow.llm.endpoint import get_endpoint_host
from annotation.workflow.projects.annotator_groups import get_dimension_name
from annotation.workflow.projects.project_setup import find_round, has_explained_levels
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.levels import DISPUTED_LEVELS

MAX_MODEL_NAME_LENGTH = 200
DEFAULT_MAX_TOKENS = 1024
DEFAULT_CONCURRENCY = 16
# The inclusive range of each numeric option.
OPTION_RANGES = {"limit": (1, 10**9), "temperature": (0, 2), "max_tokens": (1, 100_000), "concurrency": (1, 256)}
# The fields of `Round` that determine what annotators see of an item.
DISPLAY_FIELDS = ("shows_votes", "shows_context", "shows_explanations", "split_by")
# The token estimate is in UTF-8 bytes, which also approximates scripts that need a token per character.
BYTES_PER_TOKEN = 3.5
ESTIMATED_REPLY_TOKENS = 50
ESTIMATE_SAMPLE_SIZE = 100


@dataclass(frozen=True)
class JobOptions:
    model: str
    # The name of the round whose items to send. Empty for the items that need a final label.
    round: str = ""
    # Send the adjudicated items under both the published guideline and the draft, and store no judgments.
    draft: bool = False
    # Send a random sample of at most this many items.
    limit: int | None = None
    temperature: float | None = 0.0
    max_tokens: int = DEFAULT_MAX_TOKENS
    concurrency: int = DEFAULT_CONCURRENCY

    def __post_init__(self) -> None:
        if not 0 < len(self.model.strip()) <= MAX_MODEL_NAME_LENGTH or not self.model.isprintable():
            template = f"$model must be a name of 1 to {MAX_MODEL_NAME_LENGTH} printable characters."
            raise UserError(Message("invalid_model_name", template, model=OptionName("model")))
        for name, (minimum, maximum) in OPTION_RANGES.items():
            value = getattr(self, name)
            if value is not None and not minimum <= value <= maximum:
                template = f"$option must be between {minimum} and {maximum:,}, got {value}."
                raise UserError(Message("option_out_of_range", template, option=OptionName(name)))


class TokenEstimate(NamedTuple):
    input_tokens: int
    output_tokens: int


class PlanDocument(TypedDict):
    host: str
    model: str
    guideline_version: int
    items: int
    requests: int
    estimated_input_tokens: int
    estimated_output_tokens: int
    prompt: str
    draft_prompt: str
    example_item: str
    confirmation: str


@dataclass(frozen=True)
class JobPlan:
    # Unsaved.
    llm_job: LlmJob
    # In the order of sending.
    item_ids: list[int]
    # A phrase that completes "N items".
    item_description: str
    # In a trial, by item id: earlier results under the same published prompt, which are copied instead of sent.
    reused_requests: dict[int, LlmRequest]

    @property
    def request_count(self) -> int:
        return len(self.item_ids) * (2 if self.llm_job.is_trial else 1) - len(self.reused_requests)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what would be sent and where. A confirmation includes it, to detect changes since the preview."""
        job = self.llm_job
        values = (job.host, job.model_name, job.prompt, job.draft_prompt, sorted(job.display.items()), self.item_ids)
        return hashlib.blake2b(repr((*values, job.temperature, job.max_tokens)).encode(), digest_size=8).hexdigest()

    @cached_property
    def token_estimate(self) -> TokenEstimate:
        if not self.item_ids:
            return TokenEstimate(0, 0)
        job = self.llm_job
        messages = build_item_messages(job, self.item_ids[:ESTIMATE_SAMPLE_SIZE], viewer=None)
        mean_item_bytes = sum(len(message.encode()) for message in messages) / len(messages)
        published_count = len(self.item_ids) - len(self.reused_requests)
        prompt_bytes = published_count * len(job.prompt.encode()) + len(self.item_ids) * len(job.draft_prompt.encode())
        return TokenEstimate(
            input_tokens=math.ceil((prompt_bytes + self.request_count * mean_item_bytes) / BYTES_PER_TOKEN),
            output_tokens=self.request_count * min(ESTIMATED_REPLY_TOKENS, job.max_tokens),
        )

    def build_example_message(self, viewer: Member | None) -> str:
        """Return the first item's message, without the votes that are hidden from `viewer`."""
        return "".join(build_item_messages(self.llm_job, self.item_ids[:1], viewer))

    def build_document(self, viewer: Member | None) -> PlanDocument:
        return PlanDocument(
            host=self.llm_job.host,
            model=self.llm_job.model_name,
            guideline_version=self.llm_job.version.number,
            items=len(self.item_ids),
            requests=self.request_count,
            estimated_input_tokens=self.token_estimate.input_tokens,
            estimated_output_tokens=self.token_estimate.output_tokens,
            prompt=self.llm_job.prompt,
            draft_prompt=self.llm_job.draft_prompt,
            example_item=self.build_example_message(viewer),
            confirmation=self.fingerprint,
        )


def plan_job(*, layer: Layer, options: JobOptions) -> JobPlan:
    host = get_endpoint_host()
    model_name = options.model.strip()
    if layer.project.annotators.filter(name__iexact=model_name, is_model=False).exists():
        raise UserError(f"“{model_name}” is the name of a person in this project, so a model cannot answer under it.")
    if options.draft and not layer.draft:
        raise UserError(f"The guideline of “{layer.name}” has no draft to try. Edit it first.")
    source_round = find_round(layer, options.round, list_source_rounds(layer)) if options.round else None
    llm_job = LlmJob(
        layer=layer,
        version=layer.version,
        source_round_name=source_round.name if source_round else "",
        model_name=model_name,
        host=host,
        prompt=prompts.build_system_prompt(layer.guideline),
        draft=layer.draft if options.draft else "",
        draft_prompt=prompts.build_system_prompt(layer.draft_guideline) if options.draft else "",
        display=_get_display_options(layer, source_round),
        temperature=options.temperature,
        max_tokens=options.max_tokens,
        concurrency=options.concurrency,
    )
    if llm_job.draft_prompt == llm_job.prompt:
        raise UserError("The draft changes nothing that a model reads, so there is nothing to compare.")

    items, item_description = _select_items(llm_job, source_round)
    # Sorted by key, so that the sample is the same for any import order and database.
    item_ids = [item_id for _, item_id in sorted(items.values_list("key", "pk"))]
    random.Random(0).shuffle(item_ids)
    if options.limit and options.limit < len(item_ids):
        item_description = f"drawn at random from the {len(item_ids):,} {item_description}"
        item_ids = item_ids[: options.limit]
    reused_requests = {}
    if llm_job.is_trial:
        earlier_requests = {request.item_id: request for request in get_earlier_results(llm_job).order_by("pk")}
        reused_requests = {item_id: earlier_requests[item_id] for item_id in item_ids if item_id in earlier_requests}
    return JobPlan(llm_job, item_ids, item_description, reused_requests)


def list_source_rounds(layer: Layer) -> list[Round]:
    return list(layer.rounds.exclude(kind__in=Round.UNCOUNTED_KINDS))


def list_equivalent_jobs(llm_job: LlmJob) -> list[LlmJob]:
    """Return the other jobs that ask the same model the same question about an item."""
    jobs = llm_job.layer.llm_jobs.filter(
        model_name=llm_job.model_name, version=llm_job.version_id, prompt=llm_job.prompt
    ).order_by("pk")
    conditions = (llm_job.display, llm_job.temperature, llm_job.is_trial)
    return [job for job in jobs if job.pk != llm_job.pk and (job.display, job.temperature, job.is_trial) == conditions]


def is_same_selection(first: LlmJob, second: LlmJob) -> bool:
    """Return whether two jobs of one model take their items from the same source, under the same prompts."""
    return all(getattr(first, name) == getattr(second, name) for name in ("source_round_name", "prompt", "draft"))


def get_earlier_results(llm_job: LlmJob) -> QuerySet[LlmRequest]:
    """Return the requests that `llm_job` need not repeat. A different `max_tokens` retries those without an answer."""
    is_final = Q(status=LlmRequest.Status.ANSWERED) | Q(llm_job__max_tokens=llm_job.max_tokens)
    requests = LlmRequest.objects.filter(is_final, llm_job__in=list_equivalent_jobs(llm_job), uses_draft=False)
    return requests.exclude(status__in=LlmRequest.UNFINISHED_STATUSES)


def build_unsaved_round(llm_job: LlmJob) -> Round:
    """Return a round that shows what `llm_job` shows."""
    display = {name: llm_job.display[name] for name in DISPLAY_FIELDS if name in llm_job.display}
    return Round(layer=llm_job.layer, version=llm_job.version, kind=Round.Kind.MODEL, **display)


def build_item_messages(llm_job: LlmJob, item_ids: list[int], viewer: Member | None) -> list[str]:
    """Return a message for each item, from the data of the labelling screen. It is empty for an erased item."""
    round = build_unsaved_round(llm_job)
    cards = build_item_cards(
        item_ids, round.layer, viewer, show_votes=round.shows_votes, show_context=round.shows_context
    )
    evidence = load_round_evidence(round, cards, viewer)
    return [prompts.build_item_message(card, evidence) if card.texts else "" for card in cards]


def list_shown_parts(llm_job: LlmJob) -> list[str]:
    """Return a phrase for each part of an item that the model receives."""
    round = build_unsaved_round(llm_job)
    parts = ["the text"]
    if round.shows_context:
        parts.append("its context")
    if round.shows_votes and round.layer.explains_id:
        parts.append("the vote split")
    if round.split_by:
        parts.append(f"the votes by {get_dimension_name(round.split_by)}")
    if round.shows_explanations:
        parts.append("the voters’ notes and highlights")
    return parts


def _get_display_options(layer: Layer, source_round: Round | None) -> dict[str, Any]:
    """Use `source_round` if it records what it showed, else the latest pilot or main round, else the defaults."""
    if source_round and (source_job := source_round.llm_jobs.first()):
        return dict(source_job.display)
    if not source_round or source_round.is_imported:
        team_rounds = layer.rounds.filter(kind__in=[Round.Kind.PILOT, Round.Kind.MAIN], judgments_wanted__isnull=False)
        source_round = team_rounds.last() or Round()
    return {name: getattr(source_round, name) for name in DISPLAY_FIELDS}


def _select_items(llm_job: LlmJob, source_round: Round | None) -> tuple[QuerySet[Item], str]:
    """Return the items to send, and a phrase that describes them."""
    layer = llm_job.layer
    quoted_keys = prompts.list_quoted_item_keys(layer.guideline)
    if llm_job.is_trial:
        quoted_keys += prompts.list_quoted_item_keys(llm_job.draft_guideline)
    items = layer.project.items.exclude(texts=[]).exclude(key__in=quoted_keys)
    outcomes = layer.outcomes.filter(item=OuterRef("pk"))
    if source_round:
        slots = Slot.objects.filter(round=source_round, item=OuterRef("pk"))
        judgments = Judgment.objects.filter(round=source_round, item=OuterRef("pk"))
        items = items.filter(Exists(slots) | Exists(judgments))
    if llm_job.is_trial:
        items = items.filter(Exists(outcomes.filter(basis=Outcome.Basis.ADJUDICATED).exclude(final="")))
        return items, f"adjudicated in the round “{source_round.name}”" if source_round else "that are adjudicated"

    items = items.filter(~Exists(get_earlier_results(llm_job).filter(item=OuterRef("pk"))))
    if source_round:
        return items, f"in the round “{source_round.name}”"
    # Another model's label does not count as final here, so that several models can answer the same items.
    items = items.filter(~Exists(outcomes.filter(by_model=False).exclude(basis="")))
    if not has_explained_levels(layer):
        return items, "with no final label"
    disputes = Outcome.objects.filter(layer=layer.explains_id, item=OuterRef("pk"), level__in=DISPUTED_LEVELS)
    return items.filter(Exists(disputes)), "that are disputed and have no final label"
