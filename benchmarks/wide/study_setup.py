"""Adds a crowd study with one participant, and lists the request data of its routes."""

from typing import Any

from annotation.models import Project, Round
from annotation.workflow.rounds import lifecycle, sampling
from annotation.workflow.studies import consent, enrollment, links

ITEM_COUNT = 100
ITEM_LIMIT = 50


def prepare_study_parameters(project: Project) -> dict[str, Any]:
    """Return the path parameters of the study routes, by route name."""
    round = lifecycle.start_round(
        layer=project.layers.get(name="votes"),
        name=f"Crowd {Round.objects.count()}",
        kind=Round.Kind.MAIN,
        sample=sampling.Sample({"any": ITEM_COUNT}),
        members=[],
        judgments_wanted=3,
        item_limit=ITEM_LIMIT,
    )
    consent.update_consent_settings(
        project=project, text="I agree to label texts.", questionnaire=[], requires_member_consent=False
    )
    link = round.study_link
    links.activate_study_link(link=link)
    link.refresh_from_db()
    secret = enrollment.generate_secret()
    consent_version = project.consent_versions.latest("number").number
    study_enrollment = enrollment.enroll_participant(
        link=link,
        secret=secret,
        platform_ids=enrollment.PlatformIds("", "", ""),
        consent_version_number=consent_version,
        answers={},
    )
    return {
        "study": link.pk,
        "study/join/<secret>/": link.key,
        "study/resume/<secret>/": secret,
        **dict.fromkeys(["/rounds/<pk>/study/", "/rounds/<pk>/study/participants.csv"], round.pk),
        "study annotator": study_enrollment.participant.annotator_id,
        "study label": round.version.guideline.labels[0].key,
        "consent version": consent_version,
    }


def build_study_bodies(parameters: dict[str, Any]) -> dict[str, dict[str, Any]]:
    if "study" not in parameters:
        return {}
    return {"study/join/<secret>/": {"version": parameters["consent version"]}}
