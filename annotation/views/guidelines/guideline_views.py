"""Read-only views of a guideline: the page, the printable page, the YAML download and the version diff."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header

from annotation.models import GuidelineVersion, Layer, Member, Role
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.forms import get_query_integer
from annotation.workflow.projects.project_setup import get_main_layer
from annotation.workflow.rounds import sampling
from taxonomy import yaml_file
from taxonomy.diff import diff_guidelines


@require_project_role(Role.ANNOTATOR)
def redirect_to_current_guideline(request: HttpRequest, member: Member) -> HttpResponse:
    participant = member.annotator.participations.filter(round__is_open=True).select_related("round__layer").last()
    layer = participant.round.layer if participant and not member.is_lead else get_main_layer(member.project)
    return redirect("guideline", member.project.slug, layer.name)


@require_project_role(Role.ANNOTATOR)
def show_guideline(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    current_layer = get_layer_or_404(member, layer)
    version = _get_requested_version(request, current_layer)
    context = {
        "layer": current_layer,
        "layers": member.project.layers.all(),
        "version": version,
        "guideline": version.guideline,
        "is_outdated": version != current_layer.version,
    }
    return render(request, "guidelines/guideline.html", context)


@require_project_role(Role.ANNOTATOR)
def show_printable_guideline(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    version = _get_requested_version(request, get_layer_or_404(member, layer))
    return render(request, "guidelines/printable.html", {"version": version, "guideline": version.guideline})


@require_project_role(Role.ANNOTATOR)
def download_guideline_yaml(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    version = _get_requested_version(request, get_layer_or_404(member, layer))
    disposition = content_disposition_header(True, f"{member.project.slug}-{layer}-v{version.number}.yaml")
    return HttpResponse(
        yaml_file.dump_guideline(version.guideline), "application/yaml", headers={"Content-Disposition": disposition}
    )


@require_project_role(Role.ANNOTATOR)
def show_guideline_versions(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    current_layer = get_layer_or_404(member, layer)
    new_version = _get_requested_version(request, current_layer, "to")
    old_number = get_query_integer(request, "from") or max(new_version.number - 1, 1)
    old_version = get_object_or_404(current_layer.versions, number=old_number)
    context = {
        "layer": current_layer,
        "versions": current_layer.versions.order_by("-number").defer("document"),
        "old_version": old_version,
        "new_version": new_version,
        "changes": diff_guidelines(old_version.guideline, new_version.guideline),
        "affected_item_count": _count_affected_items(current_layer) if member.is_lead else 0,
    }
    return render(request, "guidelines/versions.html", context)


def _count_affected_items(layer: Layer) -> int:
    changed_keys = tuple(sampling.list_changed_labels(layer))
    if not changed_keys:
        return 0
    return sampling.get_candidate_items(layer, "main", sampling.Sample(again=changed_keys)).count()


def _get_requested_version(request: HttpRequest, layer: Layer, parameter: str = "version") -> GuidelineVersion:
    number = get_query_integer(request, parameter)
    return layer.version if number is None else get_object_or_404(layer.versions, number=number)
