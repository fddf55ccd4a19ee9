"""Recomputing the derived rows of a layer that was stored under older rules."""

from django.db import transaction

from annotation.models import Layer
from annotation.models.layer import RULES_VERSION
from annotation.workflow.adjudication import outcomes, referrals
from annotation.workflow.guidelines import drafts
from annotation.workflow.rounds import participation


@transaction.atomic
def recompute_layer(layer: Layer) -> None:
    """Recompute referrals, slots, progress, outcomes and decided cases. Judgments and resolutions do not change.

    `rules_version` is saved in the same transaction, so an interrupted call is repeated by the next upgrade.
    """
    layer.lock()
    referrals.close_decided_referrals(layer)
    for round in layer.rounds.all():
        participation.recompute_round(round)
    outcomes.refresh_outcomes(layer, list(layer.project.items.values_list("pk", flat=True)))
    drafts.remove_stale_cases(layer=layer)
    layer.rules_version = RULES_VERSION
    layer.save(update_fields=["rules_version"])
