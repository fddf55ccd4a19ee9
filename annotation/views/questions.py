"""The lead's list of the annotators' questions, and the reply form."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.models import Member, Role
from annotation.views.access import require_project_role
from annotation.views.forms import flash_errors
from annotation.views.paging import get_requested_page
from annotation.workflow.labeling import questions

PAGE_SIZE = 20


@require_project_role(Role.LEAD)
def show_question_list(request: HttpRequest, member: Member) -> HttpResponse:
    show_answered = "answered" in request.GET
    judgments = questions.get_visible_questions(member)
    judgments = judgments.select_related("item", "annotator", "round__layer", "round__version", "replied_by")
    if show_answered:
        judgments = judgments.exclude(reply="").order_by("-pk")
    else:
        judgments = judgments.filter(reply="").order_by("pk")
    page = get_requested_page(request, judgments, PAGE_SIZE)
    context = {"page": page, "answered": show_answered, "exchanges": questions.get_earlier_exchanges(page)}
    return render(request, "rounds/questions.html", context)


@require_POST
@require_project_role(Role.LEAD)
def handle_reply(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    judgment = get_object_or_404(questions.get_visible_questions(member), pk=pk)
    question = request.POST.get("question", "")
    reply = request.POST.get("reply", "")
    with flash_errors(request):
        questions.reply_to_question(lead=member, judgment=judgment, question=question, text=reply)
    return redirect("questions", member.project.slug)
