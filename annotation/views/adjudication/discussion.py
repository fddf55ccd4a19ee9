from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.models import Member, Role
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.adjudication.answers import build_answers_context
from annotation.views.forms import flash_errors
from annotation.workflow.adjudication import referrals


@require_project_role(Role.ANNOTATOR)
def show_discussion(request: HttpRequest, member: Member, layer_name: str, pk: int) -> HttpResponse:
    layer = get_layer_or_404(member, layer_name)
    if not referrals.get_open_discussions(member).filter(layer=layer, item=pk).exists():
        raise Http404
    if request.method == "POST":
        with flash_errors(request):
            referrals.add_comment(author=member, layer=layer, item_id=pk, text=request.POST.get("text", ""))
        return redirect(request.path)
    return render(request, "adjudication/discussion.html", build_answers_context(layer, pk, member))
