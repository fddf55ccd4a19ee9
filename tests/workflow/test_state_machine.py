"""After any sequence of actions, slots, claims, progress and outcomes equal those of an in-memory model."""

from collections import Counter
from datetime import timedelta
from typing import NamedTuple

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from annotation.models import Claim, Participant, Round
from annotation.workflow.adjudication import resolving
from annotation.workflow.guidelines import publishing
from annotation.workflow.labeling import answer_submission, claims
from annotation.workflow.projects import annotators, layers, members
from annotation.workflow.rounds import lifecycle, participation, progress
from annotation.workflow.rounds.sampling import ANY_STRATUM, Sample
from annotation.workflow.rounds.subrounds import Subquestion
from taxonomy.errors import UserError
from tests.crowd import create_question_layer
from tests.tallies import assert_tally_matches_recount

USERNAMES = st.sampled_from(["ana", "raj", "adam"])
LABELS = st.sampled_from(["Noise", "Noise", "Sarcasm"])
# An index into two rounds, items or claims. It wraps around if there are fewer.
INDEXES = st.integers(0, 1)
# Each is a group's name and its labels, or no map. The last two give one name to different labels.
LABEL_MAPS = [{}, {"Unclear": ["Noise", "Sarcasm"]}, {"Other": ["Analogy", "Sarcasm"]}, {"Other": ["Analogy", "Noise"]}]
MAIN_OPTIONS = {"kind": "main", "judgments_wanted": 1, "double_share": 0.5}


class RoundLabels(NamedTuple):
    """The counted labels of one item in one round."""

    is_pilot: bool
    labels_by_username: dict[str, str]


class RoundModel:
    """The expected state of one round."""

    def __init__(self, round, excluded_usernames):
        self.round_id = round.pk
        self.is_pilot = round.kind == "pilot"
        self.required_counts = dict(round.slots.order_by("pk").values_list("item", "required_count"))
        self.usernames = set(round.participants.values_list("annotator__name", flat=True))
        self.excluded_usernames = excluded_usernames
        self.complete_item_ids = set()
        self.is_open = True
        self.is_paused = False
        # (item id, username) to the acknowledged answer, which is "" for a skip.
        self.answers = {}
        # Each participant is loaded once, so every later action of the lead makes it stale.
        self.participants = {}
        self.load_new_participants()

    @property
    def active_usernames(self):
        return self.usernames - self.excluded_usernames

    def load_new_participants(self):
        for participant in Participant.objects.filter(round=self.round_id).select_related("round__layer", "annotator"):
            participant.is_briefed = True
            self.participants.setdefault(participant.annotator.name, participant)

    def load_round(self):
        return Round.objects.select_related("layer").get(pk=self.round_id)

    def get_labels(self, item_id):
        return {
            username: answer
            for (answered_item_id, username), answer in self.answers.items()
            if answered_item_id == item_id and answer and username not in self.excluded_usernames
        }

    def get_responders(self, item_id):
        return {username for answered_item_id, username in self.answers if answered_item_id == item_id}

    def update_completeness(self):
        for item_id, required_count in self.required_counts.items():
            label_count = len(self.get_labels(item_id))
            if self.is_pilot:
                have_all_responded = self.active_usernames <= self.get_responders(item_id)
                is_complete = label_count >= 2 and (have_all_responded or item_id in self.complete_item_ids)
            else:
                is_complete = label_count >= required_count
            if is_complete:
                self.complete_item_ids.add(item_id)
            else:
                self.complete_item_ids.discard(item_id)

    def assert_matches_database(self):
        round = self.load_round()
        judgments = round.judgments.values_list("item", "annotator__name", "answer")
        assert {(item_id, username): answer for item_id, username, answer in judgments} == self.answers
        assert (round.is_open, round.is_paused) == (self.is_open, self.is_paused)

        claim_counts = Counter()
        active_claims = Claim.objects.filter(slot__round=round).exclude(expires_at=None)
        for item_id, username in active_claims.values_list("slot__item", "participant__annotator__name"):
            assert username in self.active_usernames
            assert (item_id, username) not in self.answers
            claim_counts[item_id] += 1

        understaffed_count = 0
        for slot in round.slots.all():
            claim_count = claim_counts[slot.item_id]
            responders = self.get_responders(slot.item_id)
            pending_count = len(self.active_usernames - responders)
            if self.is_pilot:
                required_count = max(len(self.active_usernames), 2)
                missing = max(pending_count, 2 - len(responders - self.excluded_usernames))
            else:
                required_count = self.required_counts[slot.item_id]
                missing = max(required_count - len(self.get_labels(slot.item_id)), claim_count)
            assert (slot.required_count, slot.missing, slot.free) == (required_count, missing, missing - claim_count)
            if slot.item_id not in self.complete_item_ids and missing > pending_count:
                understaffed_count += 1
        assert participation.count_understaffed_items(round) == understaffed_count

        done_counts = dict(round.participants.filter(done__gt=0).values_list("annotator__name", "done"))
        assert done_counts == Counter(username for _, username in self.answers)
        assert progress.count_answers_by_round([round]).total() == sum(map(bool, self.answers.values()))


class LayerMachine(RuleBasedStateMachine):
    """Runs actions on one round, or on a pilot and a main round over the same two items."""

    def __init__(self, study, rounds):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.study = study
        self.excluded_usernames = set()
        # Usernames that are no longer members of the project.
        self.removed_usernames = set()
        self.models = [RoundModel(round, self.excluded_usernames) for round in rounds]
        self.item_ids = list(self.models[0].required_counts)
        # Item id to a stack of resolutions, each the decided labels and the list of `RoundLabels` that the lead saw.
        self.resolutions = {item_id: [] for item_id in self.item_ids}
        self.group_by_label = {}
        self.by_majority = False
        # Alternates between no viewer and a participant who is an admin.
        self.viewer = None

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def get_model(self, round_index):
        return self.models[round_index % len(self.models)]

    def get_labels_by_round(self, item_id):
        models = [model for model in self.models if model.get_labels(item_id)]
        return [RoundLabels(model.is_pilot, model.get_labels(item_id)) for model in models]

    def get_counted_label(self, label):
        return self.group_by_label.get(label, label)

    def list_counted_labels(self, model, item_id):
        return [self.get_counted_label(label) for label in model.get_labels(item_id).values()]

    def get_subround_labels(self, username, label):
        return []

    def submit_answer(self, model, username, item_id, label, revision=0):
        judgment = answer_submission.save_answer(
            member=getattr(self.study, username),
            participant=model.participants[username],
            item_id=item_id,
            labels=[label] if label else None,
            subround_labels=self.get_subround_labels(username, label),
            revision=revision,
        )
        model.answers[item_id, username] = label
        assert judgment.answer == label

    def answer_claim(self, round_index, username, claim_index, label):
        if username in self.removed_usernames:
            return
        model = self.get_model(round_index)
        own_claims = Claim.objects.filter(slot__round=model.round_id, participant__annotator__name=username)
        if not own_claims.exists():
            self.claim_items(round_index, username, claim_count=1)
        if item_ids := list(own_claims.order_by("pk").values_list("slot__item", flat=True)):
            self.submit_answer(model, username, item_ids[claim_index % len(item_ids)], label)

    @initialize(is_unanimous=st.booleans(), answers=st.lists(st.tuples(INDEXES, USERNAMES, LABELS), max_size=5))
    def save_first_answers(self, is_unanimous, answers):
        # Random steps rarely complete a round unanimously, and only then can another round overrule its label.
        if is_unanimous:
            for username in ("ana", "raj", "ana", "raj"):
                self.answer_claim(0, username, 0, "Sarcasm")
        for round_index, username, label in answers:
            self.answer_claim(round_index, username, 0, label)

    @rule(round_index=INDEXES, username=USERNAMES, claim_count=st.integers(1, 2))
    def claim_items(self, round_index, username, claim_count):
        model = self.get_model(round_index)
        if username not in model.participants:
            return
        item_ids = claims.claim_items(participant=model.participants[username], claim_count=claim_count).item_ids
        if not model.is_open or model.is_paused or username not in model.active_usernames:
            assert item_ids == []
            return
        assert not any((item_id, username) in model.answers for item_id in item_ids)
        if len(item_ids) < claim_count:
            free_item_ids = model.load_round().slots.filter(free__gt=0).values_list("item", flat=True)
            assert all(item_id in item_ids or (item_id, username) in model.answers for item_id in free_item_ids)

    @rule(round_index=INDEXES, username=USERNAMES, claim_index=INDEXES, label=LABELS)
    def save_label(self, round_index, username, claim_index, label):
        self.answer_claim(round_index, username, claim_index, label)

    @rule(round_index=INDEXES, username=USERNAMES, claim_index=INDEXES)
    def skip_item(self, round_index, username, claim_index):
        self.answer_claim(round_index, username, claim_index, "")

    @rule(round_index=INDEXES, answer_index=st.integers(0, 5), label=LABELS)
    def revise_answer(self, round_index, answer_index, label):
        model = self.get_model(round_index)
        keys = [(item_id, username) for item_id, username in model.answers if username not in self.removed_usernames]
        if keys and model.is_open:
            item_id, username = keys[answer_index % len(keys)]
            judgment = model.load_round().judgments.get(item=item_id, annotator__name=username)
            self.submit_answer(model, username, item_id, label, judgment.revision)

    @rule()
    def expire_claims(self):
        Claim.objects.exclude(expires_at=None).update(expires_at=timezone.now() - timedelta(seconds=1))

    @rule(round_index=INDEXES, username=USERNAMES)
    def add_participant(self, round_index, username):
        if username not in self.removed_usernames:
            model = self.get_model(round_index)
            participation.add_participant(round=model.load_round(), member=getattr(self.study, username))
            model.usernames.add(username)
            model.load_new_participants()

    @rule(round_index=INDEXES, username=USERNAMES)
    def remove_participant(self, round_index, username):
        model = self.get_model(round_index)
        if model.active_usernames - {username}:
            participation.remove_participant(round=model.load_round(), member=getattr(self.study, username))
            model.usernames.discard(username)

    @rule(round_index=INDEXES, toggles_round=st.booleans())
    def remove_member(self, round_index, toggles_round):
        """`toggles_round` closes and reopens a round around the removal, a sequence that random steps rarely form."""
        # Always the same member, since a removal is irreversible and the other rules need annotators.
        if self.removed_usernames:
            return
        if toggles_round:
            self.toggle_open(round_index)
            self.assert_matches_database()
        members.remove_member(actor=self.study.adam, member=self.study.project.members.get(annotator__name="raj"))
        self.removed_usernames.add("raj")
        for model in self.models:
            if model.is_open:
                model.usernames.discard("raj")
        if toggles_round:
            self.assert_matches_database()
            self.toggle_open(round_index)

    @rule(username=USERNAMES)
    def exclude_annotator(self, username):
        annotators.exclude_annotator(annotator=self.study.project.annotators.get(name=username), reason="Why")
        self.excluded_usernames.add(username)

    @rule(index=INDEXES)
    def include_annotator(self, index):
        if self.excluded_usernames:
            username = sorted(self.excluded_usernames)[index % len(self.excluded_usernames)]
            annotators.include_annotator(annotator=self.study.project.annotators.get(name=username))
            self.excluded_usernames.remove(username)

    @rule(round_index=INDEXES)
    def toggle_paused(self, round_index):
        model = self.get_model(round_index)
        if model.is_open:
            model.is_paused = not model.is_paused
            lifecycle.set_round_state(round=model.load_round(), is_open=True, is_paused=model.is_paused)
        else:
            with pytest.raises(UserError, match="closed meanwhile"):
                lifecycle.set_round_state(round=model.load_round(), is_open=True, is_paused=True)

    @rule(round_index=INDEXES)
    def toggle_open(self, round_index):
        model = self.get_model(round_index)
        model.is_open = not model.is_open
        model.is_paused = False
        lifecycle.set_round_state(round=model.load_round(), is_open=model.is_open)
        if model.is_open:
            model.usernames -= self.removed_usernames

    @rule(item_index=INDEXES, label=LABELS)
    def adjudicate_item(self, item_index, label):
        item_id = self.item_ids[item_index]
        if labels_by_round := self.get_labels_by_round(item_id):
            self.study.adjudicate_item(item_id, label)
            # Under a map, the decision is on the label's whole group.
            counted_label = self.get_counted_label(label)
            group_labels = {key for key, group in self.group_by_label.items() if group == counted_label}
            self.resolutions[item_id].append((group_labels or {label}, labels_by_round))

    @rule(item_index=INDEXES)
    def undo_resolution(self, item_index):
        item_id = self.item_ids[item_index]
        if self.resolutions[item_id]:
            layer = self.study.reasons
            latest_id = layer.resolutions.filter(item=item_id, undone_at=None).latest("pk").pk
            resolutions = layer.resolutions.filter(pk=latest_id)
            resolving.undo_resolutions(lead=self.study.lea, layer=layer, resolutions=resolutions)
            self.resolutions[item_id].pop()

    @rule()
    def publish_guideline(self):
        layer = self.study.reasons
        guideline = layer.guideline.model_copy(update={"title": f"After version {layer.version.number}"})
        publishing.publish_guideline(layer=layer, guideline=guideline)

    @rule(label_map=st.sampled_from(LABEL_MAPS))
    def set_label_map(self, label_map):
        layers.update_layer(layer=self.study.reasons, label_map=label_map)
        self.group_by_label = {label: group for group, labels in label_map.items() for label in labels}

    @rule()
    def toggle_decision_rule(self):
        self.by_majority = not self.by_majority
        layers.update_layer(layer=self.study.reasons, rule="majority" if self.by_majority else "unanimous")

    @invariant()
    def assert_matches_database(self):
        for model in self.models:
            model.update_completeness()
            model.assert_matches_database()
        expected_outcomes = {
            item_id: self.compute_expected_outcome(item_id)
            for item_id in self.item_ids
            if self.get_labels_by_round(item_id) or self.resolutions[item_id]
        }
        outcomes = self.study.reasons.outcomes.values_list("item", "votes", "final", "queue")
        assert {item_id: tuple(values) for item_id, *values in outcomes} == expected_outcomes

    @invariant()
    def assert_tally_matches(self):
        self.viewer = None if self.viewer else self.study.adam
        assert_tally_matches_recount(self.study.reasons, viewer=self.viewer)

    def compute_expected_outcome(self, item_id):
        """Return the vote counts, the final label and the queue."""
        votes, final, queue = self.compute_undecided_outcome(item_id)
        if not self.resolutions[item_id]:
            return votes, final, queue
        decided_labels, seen_labels_by_round = self.resolutions[item_id][-1]
        counted_labels = set(map(self.get_counted_label, decided_labels))
        if len(counted_labels) > 1:
            return (votes, final, queue) if final in counted_labels else (votes, "", "conflict")
        # The labels that the lead saw must be unchanged, and any later round must agree with the decision.
        labels_by_round = self.get_labels_by_round(item_id)
        seen_count = len(seen_labels_by_round)
        later_labels = {label for entry in labels_by_round[seen_count:] for label in entry.labels_by_username.values()}
        is_current = (
            labels_by_round[:seen_count] == seen_labels_by_round
            and set(map(self.get_counted_label, later_labels)) <= counted_labels
        )
        return votes, counted_labels.pop(), "decided" if is_current else "conflict"

    def compute_undecided_outcome(self, item_id):
        models = [model for model in self.models if model.get_labels(item_id)]
        complete_models = [model for model in models if item_id in model.complete_item_ids]
        if self.by_majority and models and not models[-1].is_pilot:
            votes = Counter(self.list_counted_labels(models.pop(), item_id))
            top_labels = [label for label, count in votes.items() if count == max(votes.values())]
            final, queue = (top_labels[0], "") if len(top_labels) == 1 else ("", "conflict")
        else:
            # A complete round takes precedence. Among equals the main round does, which is the last.
            candidates = complete_models or models
            votes = Counter(self.list_counted_labels(candidates[-1], item_id)) if candidates else Counter()
            final = next(iter(votes)) if complete_models and len(votes) == 1 else ""
            queue = "" if complete_models else "incomplete"
        for model in models:
            labels = self.list_counted_labels(model, item_id)
            is_overruled_by_fewer = model in complete_models and len(labels) > votes.total() and final != labels[0]
            if len(set(labels)) > 1 or is_overruled_by_fewer:
                return votes, final, "conflict"
        return votes, final, queue


class SeveralQuestionsMachine(LayerMachine):
    """The round's second question is asked only after “Sarcasm”, and its third always."""

    def get_subround_labels(self, username, label):
        if not label:
            return []
        if label == "Sarcasm":
            return [["person" if username == "adam" else "group"], ["angry"]]
        return [None, ["calm"]]

    @invariant()
    def assert_subrounds_match(self):
        [model] = self.models
        model.update_completeness()
        round = model.load_round()
        for index, subround in enumerate(round.ordered_subrounds):
            answers = {
                (item_id, username): labels[0]
                for (item_id, username), label in model.answers.items()
                if label and (labels := self.get_subround_labels(username, label)[index])
            }
            judgments = subround.judgments.values_list("item", "annotator__name", "answer")
            assert {(item_id, username): answer for item_id, username, answer in judgments} == answers
            assert progress.count_answers_by_round([subround]).total() == len(answers)
            assert (subround.is_open, subround.is_paused) == (model.is_open, model.is_paused)
            assert (
                set(subround.participants.filter(is_active=True).values_list("annotator__name", flat=True))
                == model.usernames
            )
            assert (
                set(subround.slots.unfinished().values_list("item", flat=True))
                == set(self.item_ids) - model.complete_item_ids
            )

            expected_outcomes = {}
            for item_id in self.item_ids:
                votes = Counter(
                    answers[item_id, name] for name in model.get_labels(item_id) if (item_id, name) in answers
                )
                is_complete = item_id in model.complete_item_ids and votes.total() >= (2 if model.is_pilot else 1)
                if votes:
                    expected_outcomes[item_id] = (votes, next(iter(votes)) if is_complete and len(votes) == 1 else "")
            outcomes = subround.layer.outcomes.values_list("item", "votes", "final")
            assert {item_id: tuple(values) for item_id, *values in outcomes} == expected_outcomes


def run_machine(study, rounds, example_count, machine_class=LayerMachine):
    machine_settings = settings(max_examples=example_count, stateful_step_count=30, phases=[Phase.generate])
    run_state_machine_as_test(lambda: machine_class(study, rounds), settings=machine_settings)


@pytest.mark.parametrize("options", [{"kind": "pilot"}, MAIN_OPTIONS], ids=["pilot", "main"])
def test_single_round_matches_model(study, options):
    run_machine(study, [study.start_round(items=2, **options)], example_count=6)


@pytest.mark.parametrize("options", [{"kind": "pilot"}, MAIN_OPTIONS], ids=["pilot", "main"])
def test_round_with_several_questions_matches_model(study, options):
    target = create_question_layer(study.project, "target", ["person", "group"])
    tone = create_question_layer(study.project, "tone", ["calm", "angry"])
    subquestions = [Subquestion(target, {"question": 0, "labels": ["Sarcasm"]}), Subquestion(tone)]
    round = study.start_round(items=2, subquestions=subquestions, **options)
    run_machine(study, [round], example_count=6, machine_class=SeveralQuestionsMachine)


def test_overlapping_pilot_and_main_round_match_model(study):
    pilot = study.start_round(items=2)
    sample = Sample({ANY_STRATUM: 2}, same_as=pilot.pk)
    main_round = lifecycle.start_round(
        layer=study.reasons, name="Main", sample=sample, members=[study.ana, study.raj], **MAIN_OPTIONS
    )
    run_machine(study, [pilot, main_round], example_count=16)
