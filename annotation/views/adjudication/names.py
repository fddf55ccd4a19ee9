from collections.abc import Iterable

from django.utils.crypto import salted_hmac

from annotation.models import Annotator, Member


def build_display_names(annotators: Iterable[Annotator], item_id: int, viewer: Member) -> dict[int, str]:
    """Map each annotator id to a name or, if the project hides names, to a number that depends on `item_id`."""
    names = {annotator.pk: annotator.public_name or "Anonymous" for annotator in annotators}
    if not viewer.project.hides_names:
        return names
    shuffled_ids = sorted(names, key=lambda pk: salted_hmac("names", f"{item_id}:{pk}").digest())
    return {
        annotator_id: "You" if annotator_id == viewer.annotator_id else f"Annotator {number}"
        for number, annotator_id in enumerate(shuffled_ids, 1)
    }
