"""Rounds, and the participants, slots and claims that distribute their work."""

from collections import Counter
from functools import cached_property
from typing import Self

from django.db import models

from annotation.db.prepared import prepare_query
from annotation.models.annotator import Annotator
from annotation.models.item import Item
from annotation.models.layer import GuidelineVersion, Layer, lock_layers
from taxonomy.levels import AGREEMENT_LEVELS


class Round(models.Model):
    class Kind(models.TextChoices):
        PRACTICE = "practice"
        PILOT = "pilot"
        MAIN = "main"
        IMPORT = "import"
        # Each participant labels some of their own earlier items again. Only the retest statistics use the answers.
        RETEST = "retest"
        # Items referred to one extra annotator. The answers inform the lead, and do not set a final label.
        EXTRA = "extra"
        # The answers of `LlmJob`s with one model and prompt. Like an imported round, it has no slots.
        MODEL = "model"

    POOLED_KINDS = (Kind.MAIN, Kind.IMPORT)
    UNCOUNTED_KINDS = (Kind.PRACTICE, Kind.RETEST)

    layer = models.ForeignKey(Layer, models.CASCADE, related_name="rounds", db_index=False)
    version = models.ForeignKey(GuidelineVersion, models.PROTECT, related_name="+")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind)
    # Judgments required per item. Null in an imported round, whose items are always complete.
    judgments_wanted = models.PositiveSmallIntegerField(null=True)
    size = models.PositiveIntegerField(default=0)
    # Includes skips. It is 0 in a round that was not imported, where `Participant.done` has the count.
    imported_judgments = models.PositiveIntegerField(db_default=0, default=0)
    # The sampling parameters: {"seed": 7, "counts": {"A0": 100, "A+": 100}}.
    sample = models.JSONField(default=dict)
    shows_votes = models.BooleanField(default=True)
    shows_context = models.BooleanField(default=False)
    shows_suggestions = models.BooleanField(db_default=False, default=False)
    # The voters' notes and highlights in the layer that this round's layer explains.
    shows_explanations = models.BooleanField(db_default=False, default=False)
    # "group" or "annotator.FIELD" to show the votes of each such group of annotators. Empty for none.
    split_by = models.TextField(db_default="", default="", blank=True)
    # In percent. While a practice round with a pass mark is open, its participants cannot claim
    # items in the layer's other rounds until they pass.
    pass_mark = models.PositiveSmallIntegerField(null=True)
    has_people = models.BooleanField(default=False)
    is_open = models.BooleanField(default=False)
    # A paused round is open, creates no claims, and still accepts answers to existing claims.
    is_paused = models.BooleanField(default=False)
    # A subround stores the answers to one further question of its parent, in that question's layer. It has no claims.
    # Its state, participants and slot counters are copies of the parent's.
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="subrounds", db_index=False)
    has_subrounds = models.BooleanField(db_default=False, default=False)
    # A `taxonomy.conditions.Condition` under which a subround's question is asked. Null means always.
    condition = models.JSONField(null=True)
    # A `taxonomy.conditions.FreeTextQuestion`, whose answer is stored as the judgment's note.
    free_text_question = models.JSONField(null=True)
    # The most items that one participant may answer. It is set in a round with a study link.
    item_limit = models.PositiveIntegerField(null=True)
    # A hash of the API request that started the round, by which a retry of that request finds it.
    request_digest = models.CharField(max_length=32, db_default="", default="", blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["layer", "name"], name="one_round_per_name"),
            models.CheckConstraint(
                condition=models.Q(shows_suggestions=False) | models.Q(kind="main"), name="suggestions_in_main_rounds"
            ),
        ]

    @property
    def is_imported(self) -> bool:
        return self.judgments_wanted is None

    @property
    def is_superseding(self) -> bool:
        """Whether it relabels items after a guideline change. Its complete answers replace an item's older votes."""
        return "again" in self.sample

    @property
    def sample_counts_by_level(self) -> dict[str, int]:
        """Most disputed first. PostgreSQL does not keep the order of a JSON object's keys."""
        counts = self.sample.get("counts", {})
        return {level: counts[level] for level in reversed(AGREEMENT_LEVELS) if level in counts}

    @property
    def is_fully_overlapping(self) -> bool:
        return self.kind in (Round.Kind.PILOT, Round.Kind.PRACTICE)

    @property
    def is_practice(self) -> bool:
        return self.kind == Round.Kind.PRACTICE

    @property
    def is_retest(self) -> bool:
        return self.kind == Round.Kind.RETEST

    @cached_property
    def ordered_subrounds(self) -> list["Round"]:
        """In question order. A round with one question needs no query."""
        return _fetch_subrounds(self.pk) if self.has_subrounds else []

    @property
    def question_layers(self) -> list[Layer]:
        """The layers of this round and its subrounds."""
        return [self.layer, *(subround.layer for subround in self.ordered_subrounds)]

    def lock_layers(self) -> None:
        lock_layers(self.question_layers)

    def update_imported_count(self) -> None:
        self.imported_judgments = self.judgments.count() if self.is_imported else 0
        self.save(update_fields=["imported_judgments"])


@prepare_query
def _fetch_subrounds(parent_id: int) -> models.QuerySet[Round]:
    return Round.objects.filter(parent=parent_id).select_related("layer", "version")


class Participant(models.Model):
    round = models.ForeignKey(Round, models.CASCADE, related_name="participants", db_index=False)
    annotator = models.ForeignKey(Annotator, models.PROTECT, related_name="participations")
    # False once the lead has removed the participant. The judgments remain.
    is_active = models.BooleanField(default=True)
    # The highest judgment id that the participant, if a lead, could read before the round's items were hidden.
    may_have_seen = models.BigIntegerField(default=0)
    # Has read the content warning and what changed in the guideline.
    is_briefed = models.BooleanField(default=False)
    # In a practice round: the number of earlier attempts, and of correct answers in the current one.
    attempt = models.PositiveSmallIntegerField(default=0)
    correct_count = models.PositiveIntegerField(default=0)
    # Items labelled or skipped.
    done = models.PositiveIntegerField(default=0)
    # The participant's item count under an even split. Claims are first come, first served, so it is not a limit.
    share = models.PositiveIntegerField()
    # The highest claimed slot id. The search for free slots starts after it, which skips the answered ones.
    cursor = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["round", "annotator"], name="one_participation_each")]

    @property
    def can_label(self) -> bool:
        return self.is_active and not self.annotator.exclusion

    @property
    def practice_score(self) -> int:
        """The percentage of correct answers in a practice round, rounded down."""
        return 100 * self.correct_count // self.round.size

    @property
    def has_passed(self) -> bool:
        return self.done == self.round.size and self.practice_score >= (self.round.pass_mark or 0)


class SlotQuerySet(models.QuerySet["Slot"]):
    def unfinished(self) -> Self:
        return self.filter(missing__gt=0, was_complete=False)

    def count_missing_by_round(self) -> Counter[int]:
        return Counter(dict(self.filter(missing__gt=0).values_list("round").annotate(count=models.Sum("missing"))))


class Slot(models.Model):
    """An item's membership in a round, with its counters. Slots are claimed in id order."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="slots", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="slots")
    # Of `required_count` judgments, `missing` are outstanding. Of those, `free` are unclaimed.
    required_count = models.PositiveSmallIntegerField()
    missing = models.PositiveSmallIntegerField()
    free = models.PositiveSmallIntegerField()
    # True if it has enough judgments even with `missing` above 0, so a new participant removes no final label.
    was_complete = models.BooleanField(db_default=False)
    # A model's label, if `round.shows_suggestions`.
    suggestion = models.TextField(db_default="", blank=True)
    # The packed solution and its reason, in a practice round.
    right_answer = models.TextField(db_default="", blank=True)
    explanation = models.TextField(db_default="", blank=True)

    objects = SlotQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["round", "id"], condition=models.Q(free__gt=0), name="free_slots"),
            models.Index(fields=["round", "item"], condition=models.Q(missing__gt=0), name="wanting_slots"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["round", "item"], name="one_slot_per_item"),
            models.CheckConstraint(condition=models.Q(free__lte=models.F("missing")), name="no_claim_beyond_target"),
        ]


class Claim(models.Model):
    """A participant's lease on a slot that they have not answered yet."""

    participant = models.ForeignKey(Participant, models.CASCADE, related_name="claims", db_index=False)
    slot = models.ForeignKey(Slot, models.CASCADE, related_name="claims")
    # Null once the lease has expired and the slot is released. The row remains, so a late answer is still accepted.
    expires_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["participant", "slot"], name="one_claim_each")]
