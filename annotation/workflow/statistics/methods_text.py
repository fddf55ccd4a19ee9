"""Generate the methods paragraph for a paper from a selection's statistics."""

from annotation.agreement.descriptions import format_estimate, get_kappa_band
from annotation.agreement.pairs import get_pair_kappa
from annotation.models import Round
from annotation.workflow.formatting import format_count
from annotation.workflow.statistics.counting_text import describe_counting
from annotation.workflow.statistics.group_text import describe_group_tests
from annotation.workflow.statistics.groups import GroupAnalysis
from annotation.workflow.statistics.procedure import describe_round
from annotation.workflow.statistics.retest import describe_retests
from annotation.workflow.statistics.selection import JudgmentSelection
from taxonomy.guideline import Shape
from taxonomy.scales import Scale

TASK_DESCRIPTIONS = {
    Shape.SINGLE: "one of {labels}",
    Shape.RANKED: "a primary and an optional secondary label out of {labels}",
    Shape.SET: "one or more of {labels}",
    Shape.SCALE: "a rating on a scale of {points} points",
}
AGREEMENT_SENTENCE_PREFIXES = {
    Shape.RANKED: "On the primary label, observed",
    Shape.SET: "Counting only identical sets of labels as agreeing, observed",
}
# With more annotator pairs than this, the range of pairwise kappas is omitted.
MAX_PAIRS_IN_RANGE = 45


def build_methods_paragraph(
    selection: JudgmentSelection,
    *,
    include_metadata: bool = True,
    include_exclusion_reasons: bool = True,
    include_groups: bool = True,
) -> str:
    selection = selection.with_level("subtype")
    if selection.agreement_document["observed_agreement"] is None:
        return ""
    sentences = _describe_study_design(selection, include_metadata)
    sentences += describe_counting(selection)
    sentences += _describe_agreement(selection)
    sentences += describe_retests(selection)
    if include_groups:
        sentences += describe_group_tests(GroupAnalysis(selection))
    sentences += _describe_conflicts_and_exclusions(selection, include_exclusion_reasons)
    return " ".join(sentences)


def _describe_study_design(selection: JudgmentSelection, include_metadata: bool) -> list[str]:
    document = selection.agreement_document
    guideline = selection.version_guideline
    labels = format_count(len(guideline.active_labels), "label")
    if guideline.categories:
        category_count = len({label.category for label in guideline.active_labels})
        labels += " in 1 category" if category_count == 1 else f" in {category_count} categories"
    task = TASK_DESCRIPTIONS[guideline.shape].format(labels=labels, points=len(guideline.active_labels))
    annotators = format_count(document["annotators"], "model annotator" if document["by_model"] else "annotator")
    judgments = format_count(document["judgments"], "judgment")
    items = format_count(document["items"], "item")
    anonymous_count = document["anonymous_judgments"]
    if not anonymous_count:
        sentences = [f"In all, {annotators} gave {judgments} on {items}, each judgment being {task}."]
    else:
        sentences = [f"In all, there are {judgments} on {items}, each judgment being {task}."]
        if document["annotators"]:
            sentences.append(
                f"Of these, {annotators} gave {document['judgments'] - anonymous_count:,}; the rest are anonymous, and"
                " count toward no pairwise figure."
            )
        else:
            sentences.append("The judgments are anonymous, so the number of annotators is unknown.")
    compared_count = document["coefficients"]["fleiss_kappa"]["n"]
    if compared_count < document["items"]:
        compared_items = format_count(compared_count, "item")
        sentences.append(f"Agreement is measured on the {compared_items} with two or more judgments.")
    for round in selection.rounds:
        sentences += describe_round(round, include_metadata=include_metadata)
    return sentences


def _describe_agreement(selection: JudgmentSelection) -> list[str]:
    document = selection.agreement_document
    scale = selection.summary.scale
    sentences = _describe_scale_coefficients(selection, scale) if scale else [_describe_coefficients(selection)]
    kappa_name = "Cohen’s κ with quadratic weights" if scale else "Cohen’s κ"
    pair_kappas = list(map(get_pair_kappa, document["pairs"]))
    pair_values = [estimate["value"] for estimate in pair_kappas if estimate["value"] is not None]
    if len(pair_kappas) == 1:
        sentences.append(f"{kappa_name} was {format_estimate(pair_kappas[0])}.")
    elif pair_values and document["pairs_total"] <= MAX_PAIRS_IN_RANGE:
        sentences.append(f"Pairwise {kappa_name} ranged from {min(pair_values):z.2f} to {max(pair_values):z.2f}.")
    if selection.guideline.categories:
        category_kappa = selection.with_level("category").agreement_document["coefficients"]["fleiss_kappa"]
        sentences.append(f"By category, Fleiss’ κ was {format_estimate(category_kappa)}.")
    if masi_alpha := document["coefficients"].get("alpha_masi"):
        estimate = format_estimate(masi_alpha)
        sentences.append(f"Krippendorff’s α, with the MASI distance on whole answers, was {estimate}.")
    sentences.append("Intervals are over items, by the delta method.")
    return sentences


def _describe_scale_coefficients(selection: JudgmentSelection, scale: Scale) -> list[str]:
    document = selection.agreement_document
    coefficients = document["coefficients"]
    shares = f"Of the pairs of ratings on one item, {document['observed_agreement']:.1%} were equal"
    if near_agreement := document["shares"].get("near_agreement"):
        shares += f" and {near_agreement['value']:.1%} were within {format_count(scale.tolerance, 'step')}"
    return [
        f"Krippendorff’s ordinal α was {format_estimate(coefficients['alpha_ordinal'])},"
        f" and interval α {format_estimate(coefficients['alpha_interval'])}.",
        f"{shares}.",
    ]


def _describe_coefficients(selection: JudgmentSelection) -> str:
    document = selection.agreement_document
    coefficients = document["coefficients"]
    kappa = coefficients["fleiss_kappa"]
    prefix = AGREEMENT_SENTENCE_PREFIXES.get(selection.guideline.shape, "Observed")
    band_clause = ""
    if kappa["value"] is not None:
        band_clause = f", which is {get_kappa_band(kappa['value'])} by the bands of Landis and Koch (1977)"
    return (
        f"{prefix} agreement was {document['observed_agreement']:.1%}"
        f" and Fleiss’ κ was {format_estimate(kappa)}{band_clause};"
        f" Krippendorff’s α was {format_estimate(coefficients['krippendorff_alpha'])}"
        f" and Gwet’s AC1 {format_estimate(coefficients['gwet_ac1'])}."
    )


def _describe_conflicts_and_exclusions(selection: JudgmentSelection, include_exclusion_reasons: bool) -> list[str]:
    document = selection.agreement_document
    compared_items = format_count(document["coefficients"]["fleiss_kappa"]["n"], "item")
    qualifier = " the primary label of" if selection.guideline.shape == Shape.RANKED else ""
    scale = selection.summary.scale
    degree = f" by more than {format_count(scale.tolerance, 'step')}" if scale and scale.tolerance else ""
    conflict_count = document["items_in_conflict"]
    sentences = [f"The annotators disagreed{degree} on{qualifier} {conflict_count:,} of {compared_items}."]
    if scale and selection.layer.by_majority and selection.rounds[0].kind in Round.POOLED_KINDS:
        sentences.append(
            "The majority label is the median rating, rounded toward the mean; it was halfway between two points, and"
            f" so a tie, on {format_count(document['ties'], 'item')}."
        )
    if document["judgments_not_blind"]:
        answers = format_count(document["judgments_not_blind"], "answer")
        sentences.append(
            f"These counts and figures leave out {answers} given or changed when another’s view or a suggestion could"
            " be seen; the annotator’s earlier answer, if any, counts instead."
        )
    if adjudication_sentence := _describe_adjudication(selection):
        sentences.append(adjudication_sentence)
    if exclusions := document["excluded"]:
        reasons = "marked in the data"
        if include_exclusion_reasons:
            reasons = "; ".join(dict.fromkeys(exclusion["reason"].rstrip(".") for exclusion in exclusions))
        sentences.append(f"We excluded {format_count(len(exclusions), 'further annotator')} ({reasons}).")
    if document["withheld_items"]:
        withheld_items = format_count(document["withheld_items"], "item")
        sentences.append(f"These figures leave out {withheld_items} still being labelled.")
    return sentences


def _describe_adjudication(selection: JudgmentSelection) -> str:
    # A resolution that predates these rounds adjudicated other answers.
    start_time = min(round.created_at for round in selection.rounds)
    resolutions = selection.layer.resolutions.not_undone().filter(decided_at__gte=start_time)
    latest_answer_by_item = dict(resolutions.values_list("item_id", "answer"))
    item_ids = set(selection.ratings.item_ids.tolist()) if latest_answer_by_item else set()
    answers = [answer for item_id, answer in latest_answer_by_item.items() if item_id in item_ids]
    if not answers:
        return ""
    undecided_count = answers.count("")
    decided_count = len(answers) - undecided_count
    clauses = []
    if decided_count:
        clauses.append(f"decided the label of {format_count(decided_count, 'item')}")
    if undecided_count:
        clauses.append(f"let the disagreement stand on {format_count(undecided_count, 'item')}")
    return f"Adjudication {' and '.join(clauses)}, which changes none of these figures."
