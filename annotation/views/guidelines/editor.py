"""Editing the draft of a guideline, previewing it and publishing it."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_POST

from annotation.models import Layer, Member, Role
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.forms import add_errors_to_form, flash_errors, get_post_data
from annotation.views.guidelines.editor_state import Selection, build_outline, build_retire_options, format_draft_status
from annotation.views.guidelines.forms import BaseGuidelineForm, CategoryForm, GuidelineSettingsForm, LabelForm
from annotation.workflow.guidelines import drafts
from annotation.workflow.items.cards import ItemCard
from taxonomy import editing, yaml_file
from taxonomy.diff import diff_guidelines
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline

FORM_CLASSES: dict[str, type[BaseGuidelineForm]] = {"label": LabelForm, "category": CategoryForm}
PLACEHOLDER_TEXTS = [["text", "An item’s text stands here."]]


@require_project_role(Role.LEAD)
def show_editor(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    current_layer = get_layer_or_404(member, layer)
    selection = _parse_selection(request)
    form_class = FORM_CLASSES.get(selection.kind, GuidelineSettingsForm)
    form = form_class(get_post_data(request), current_layer.draft_guideline, selection.key)
    if selection.key and form.edited_entry is None:
        raise Http404
    if form.is_valid():
        with add_errors_to_form(form):
            drafts.edit_draft(layer=current_layer, change=form.apply_changes)
            messages.success(request, "Saved to the draft.")
            return redirect(_build_editor_url(member, current_layer, Selection(selection.kind, form.saved_key)))
    draft = current_layer.draft_guideline
    context = {
        "layer": current_layer,
        "guideline": draft,
        "selection": selection,
        "form": form,
        "draft_status": format_draft_status(current_layer),
        "outline": build_outline(draft, selection),
        "retire_options": build_retire_options(current_layer, selection),
    }
    return render(request, "guidelines/editor.html", context)


@require_POST
@require_project_role(Role.LEAD)
def handle_editor_action(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    """Apply the posted `action` to the draft, or to its selected entry."""
    current_layer = get_layer_or_404(member, layer)
    action = request.POST.get("action")
    selection = _parse_selection(request)
    key = selection.key
    section = FORM_CLASSES.get(selection.kind, LabelForm).section
    with flash_errors(request):
        match action:
            case "up" | "down":
                step = -1 if action == "up" else 1
                drafts.edit_draft(
                    layer=current_layer, change=lambda draft: editing.move_entry(draft, section, key, step)
                )
            case "retire":
                drafts.retire_draft_label(layer=current_layer, key=key, into=request.POST.get("into") or None)
            case "restore":
                drafts.edit_draft(layer=current_layer, change=lambda draft: editing.restore_label(draft, key))
            case "remove":
                drafts.edit_draft(layer=current_layer, change=lambda draft: editing.remove_category(draft, key))
            case "discard":
                drafts.discard_draft(layer=current_layer)
            case "upload":
                drafts.replace_draft(layer=current_layer, guideline=_parse_uploaded_guideline(request))
                messages.success(request, "The file is now the draft.")
    if all(entry.key != key for entry in getattr(current_layer.draft_guideline, section)):
        selection = Selection()
    return redirect(_build_editor_url(member, current_layer, selection))


@xframe_options_sameorigin
@require_project_role(Role.LEAD)
def preview_draft(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    guideline = get_layer_or_404(member, layer).draft_guideline
    texts = member.project.items.exclude(texts=[]).values_list("texts", flat=True).first() or PLACEHOLDER_TEXTS
    card = {"item": 1, "html": render_to_string("partials/card.html", {"card": ItemCard(1, texts)})}
    state = {
        "isPreview": True,
        "shape": guideline.shape,
        "cards": [card],
        "earlier": [],
        "examples": {},
        "done": 0,
        "share": 1,
        "focus": request.GET.get("label", ""),
    }
    return render(request, "labeling/screen.html", {"guideline": guideline, "state": state})


@require_project_role(Role.LEAD)
def handle_publish_draft(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    current_layer = get_layer_or_404(member, layer)
    note = request.POST.get("note", "").replace("\0", "")
    if request.method == "POST":
        with flash_errors(request):
            expected_fingerprint = request.POST.get("seen", "")
            version = drafts.publish_draft(layer=current_layer, note=note, expected_fingerprint=expected_fingerprint)
            messages.success(request, f"Version {version.number} is published. New rounds will use it.")
            return redirect("guideline-versions", member.project.slug, current_layer.name)
    context = {
        "layer": current_layer,
        "changes": diff_guidelines(current_layer.guideline, current_layer.draft_guideline),
        "note": note,
        "fingerprint": drafts.compute_draft_fingerprint(current_layer.draft_guideline),
    }
    return render(request, "guidelines/publish.html", context)


def _parse_selection(request: HttpRequest) -> Selection:
    for kind in FORM_CLASSES:
        if kind in request.GET:
            return Selection(kind, request.GET.get(kind, ""))
    return Selection()


def _parse_uploaded_guideline(request: HttpRequest) -> Guideline:
    file = request.FILES.get("file")
    if not file:
        raise UserError("Choose a YAML file.")
    # The extra byte lets the parser detect a file over the limit.
    return yaml_file.parse_guideline(file.read(yaml_file.MAX_BYTES + 1), file.name or "")


def _build_editor_url(member: Member, layer: Layer, selection: Selection) -> str:
    query = {selection.kind: selection.key} if selection.kind else None
    return reverse("edit-guideline", args=[member.project.slug, layer.name], query=query)
