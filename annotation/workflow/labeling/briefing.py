"""The page before a participant's first item in a round: the content warning and the guideline's changes."""

from typing import NamedTuple

from annotation.models import GuidelineVersion, Participant
from taxonomy.diff import GuidelineChange, diff_guidelines


class Briefing(NamedTuple):
    content_warning: str
    last_version: GuidelineVersion | None
    newer_versions: list[GuidelineVersion]
    changes: list[GuidelineChange]


def build_briefing(participant: Participant) -> Briefing | None:
    """Return None if there is no content warning and no guideline change."""
    round = participant.round
    layer = round.layer
    last_version = _get_last_used_version(participant)
    changes = diff_guidelines(last_version.guideline, round.version.guideline)
    if not changes and not layer.project.content_warning:
        return None
    newer_versions = layer.versions.filter(number__gt=last_version.number, number__lte=round.version.number)
    return Briefing(layer.project.content_warning, last_version, list(newer_versions.order_by("number")), changes)


def mark_participant_briefed(*, participant: Participant) -> None:
    participant.is_briefed = True
    participant.save(update_fields=["is_briefed"])


def _get_last_used_version(participant: Participant) -> GuidelineVersion:
    """Return the newest version under which the annotator has answered. The default is the round's own."""
    round = participant.round
    if participant.done:
        return round.version
    participations = Participant.objects.filter(
        annotator=participant.annotator_id, round__layer=round.layer_id, done__gt=0
    )
    latest = participations.select_related("round__version").order_by("round__version_id").last()
    return latest.round.version if latest else round.version
