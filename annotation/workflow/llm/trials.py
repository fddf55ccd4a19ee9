"""Comparing a model's answers under a draft guideline with those under the published one, and with the decisions."""

from collections import Counter, defaultdict
from typing import TypedDict

from annotation.models import LlmJob, LlmRequest, Member, Resolution
from annotation.workflow.formatting import format_count
from annotation.workflow.labeling.blindness import build_hidden_filter
from taxonomy.guideline import Guideline, pack_answer, unpack_answer
from taxonomy.label_maps import apply_label_map


class ChangedAnswer(TypedDict):
    """The answers are packed primary labels. One is empty if the reply was refused or invalid."""

    item: str
    decided: str
    published: str
    draft: str
    published_note: str
    draft_note: str


class Confusion(TypedDict):
    """On how many items with the label `decided` the model gave `answered`, under each guideline."""

    decided: str
    answered: str
    published: int
    draft: int


class TrialComparison(TypedDict):
    # The items that have a decision and a reply under both guidelines.
    items: int
    withheld_items: int
    published_matches: int
    draft_matches: int
    changes: list[ChangedAnswer]
    confusions: list[Confusion]


def get_trial_guideline(llm_job: LlmJob) -> Guideline:
    """Return the scheme in which all three answers are compared: the draft, with its merges and the label map."""
    return apply_label_map(llm_job.draft_guideline, llm_job.layer.label_map)


def compare_trial_answers(llm_job: LlmJob, viewer: Member | None) -> TrialComparison:
    guideline = get_trial_guideline(llm_job)
    requests = llm_job.requests.exclude(status__in=LlmRequest.UNFINISHED_STATUSES)
    hidden_filter = build_hidden_filter(viewer, llm_job.layer)
    requests_by_item: dict[int, dict[bool, LlmRequest]] = defaultdict(dict)
    for request in requests.exclude(hidden_filter).select_related("item").order_by("item__key"):
        requests_by_item[request.item_id][request.uses_draft] = request
    resolutions = Resolution.objects.filter(layer=llm_job.layer, item__in=requests.values("item"))
    resolutions_by_item = resolutions.get_current_by_item()

    changes = []
    # By `uses_draft`, the count of each (decided, answered) pair.
    pair_counts: dict[bool, Counter[tuple[str, str]]] = {False: Counter(), True: Counter()}
    for item_id, item_requests in requests_by_item.items():
        decided = _convert_decision(resolutions_by_item.get(item_id), guideline)
        if not decided or len(item_requests) < 2:
            continue
        published, draft = (_convert_answer(item_requests[key].answer, guideline) for key in (False, True))
        pair_counts[False][decided, published] += 1
        pair_counts[True][decided, draft] += 1
        if published != draft:
            change = ChangedAnswer(
                item=item_requests[True].item.key,
                decided=decided,
                published=published,
                draft=draft,
                published_note=item_requests[False].note,
                draft_note=item_requests[True].note,
            )
            changes.append(change)
    # First the answers that the draft made wrong, then those that it corrected.
    changes.sort(key=lambda change: (change["published"] != change["decided"], change["draft"] != change["decided"]))
    return TrialComparison(
        items=pair_counts[True].total(),
        withheld_items=requests.filter(hidden_filter).values("item").distinct().count(),
        published_matches=_count_matches(pair_counts[False]),
        draft_matches=_count_matches(pair_counts[True]),
        changes=changes,
        confusions=_list_confusions(pair_counts[False], pair_counts[True]),
    )


def format_trial_text(comparison: TrialComparison) -> str:
    lines = [
        f"Of {format_count(comparison['items'], 'item')}, the model matches the decision on"
        f" {comparison['published_matches']:,} under the published guideline and on {comparison['draft_matches']:,}"
        " under the draft."
    ]
    for change in comparison["changes"]:
        published, draft = change["published"] or "no answer", change["draft"] or "no answer"
        lines.append(f"Changed: {change['item']}, decided {change['decided']}: {published} → {draft}")
    for pair in comparison["confusions"]:
        lines.append(f"Confused: {pair['decided']} as {pair['answered']}: {pair['published']} → {pair['draft']}")
    return "\n".join(lines)


def _convert_decision(resolution: Resolution | None, guideline: Guideline) -> str:
    """Return "" if the decision was undone, names no label, or uses a label that is newer than the draft."""
    if resolution is None:
        return ""
    keys = [key for group in unpack_answer(resolution.answer) for key in resolution.group_members.get(group, [group])]
    if not all(key in guideline.labels_by_key for key in keys):
        return ""
    return pack_answer(guideline.get_primary_labels(resolution.convert_answer(guideline) or ()))


def _convert_answer(packed_answer: str, guideline: Guideline) -> str:
    answer = unpack_answer(packed_answer)
    if all(key in guideline.labels_by_key for key in answer):
        answer = guideline.resolve_merged_labels(answer)
    return pack_answer(guideline.get_primary_labels(answer))


def _count_matches(pair_counts: Counter[tuple[str, str]]) -> int:
    return sum(count for (decided, answered), count in pair_counts.items() if decided == answered)


def _list_confusions(published: Counter[tuple[str, str]], draft: Counter[tuple[str, str]]) -> list[Confusion]:
    """Most frequent under the draft first."""
    pairs = [(decided, answered) for decided, answered in published | draft if answered and answered != decided]
    return [
        Confusion(decided=pair[0], answered=pair[1], published=published[pair], draft=draft[pair])
        for pair in sorted(pairs, key=lambda pair: (-draft[pair], -published[pair], pair))
    ]
