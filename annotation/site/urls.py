from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from annotation.views import (
    accounts,
    annotators,
    audit,
    demo,
    history,
    items,
    layers,
    members,
    overview,
    passwords,
    questions,
    status,
    tokens,
    transfer_jobs,
)
from annotation.views.adjudication import discussion, item, queue
from annotation.views.agreement import cell, downloads, groups, retest
from annotation.views.agreement import models as model_views
from annotation.views.agreement import pages as agreement
from annotation.views.experiments import urls as experiments
from annotation.views.exporting import urls as exporting
from annotation.views.guidelines import editor, guideline_views, label_names
from annotation.views.importing import urls as importing
from annotation.views.labeling import labeling_views
from annotation.views.llm import urls as llm
from annotation.views.projects import delete, project_views, unarchive
from annotation.views.rounds import retest_form, round_views
from annotation.views.studies import urls as studies

project_urlpatterns = [
    # Routes are tried in order, and this is the most frequent request.
    path("rounds/<int:pk>/answers/", labeling_views.save_answer_and_claim, name="answers"),
    path("", overview.show_overview, name="overview"),
    path("guideline/<slug:layer>/", guideline_views.show_guideline, name="guideline"),
    path("guideline/", guideline_views.redirect_to_current_guideline, name="current-guideline"),
    path("guideline/<slug:layer>/print/", guideline_views.show_printable_guideline, name="print-guideline"),
    path("guideline/<slug:layer>/yaml/", guideline_views.download_guideline_yaml, name="guideline-yaml"),
    path("guideline/<slug:layer>/versions/", guideline_views.show_guideline_versions, name="guideline-versions"),
    path("guideline/<slug:layer>/labels/", label_names.show_label_names_form, name="name-labels"),
    path("guideline/<slug:layer>/draft/", editor.show_editor, name="edit-guideline"),
    path("guideline/<slug:layer>/draft/act/", editor.handle_editor_action, name="act-on-draft"),
    path("guideline/<slug:layer>/draft/preview/", editor.preview_draft, name="preview-draft"),
    path("guideline/<slug:layer>/draft/publish/", editor.handle_publish_draft, name="publish-draft"),
    path("guideline/<slug:layer>/counting/", layers.show_layer_settings, name="layer-settings"),
    path("layers/new/", layers.show_new_layer_form, name="new-layer"),
    path("history/", history.show_answer_history, name="history"),
    path("questions/", questions.show_question_list, name="questions"),
    path("questions/<int:pk>/reply/", questions.handle_reply, name="reply"),
    path("settings/", project_views.show_project_settings, name="settings"),
    path("settings/erase/", delete.handle_text_erasure, name="erase"),
    path("settings/delete/", delete.handle_project_deletion, name="delete-project"),
    path("settings/people/<int:pk>/", unarchive.handle_annotator_reassignment, name="hand-over"),
    path("rounds/", round_views.show_round_list, name="rounds"),
    path("rounds/new/", round_views.show_new_round_form, name="new-round"),
    path("rounds/<int:pk>/", round_views.show_round, name="round"),
    path("rounds/<int:pk>/retest/", retest_form.show_retest_form, name="new-retest"),
    path("rounds/<int:pk>/label/", labeling_views.show_labeling_screen, name="label"),
    path("agreement/", agreement.show_summary, name="agreement"),
    path("agreement/fixes/", agreement.show_confused_pairs, name="fixes"),
    path("agreement/breakdown/", agreement.show_breakdown, name="breakdown"),
    path("agreement/annotators/", agreement.show_annotator_competence, name="annotators"),
    path("agreement/annotators/<int:pk>/", annotators.show_annotator, name="annotator"),
    path("agreement/groups/", groups.show_groups, name="groups"),
    path("agreement/labels/", agreement.show_label_distribution, name="distribution"),
    path("agreement/rounds/", agreement.show_trend, name="trend"),
    path("agreement/models/", model_views.show_models, name="models"),
    path("agreement/models/items/", model_views.show_model_cell, name="model-cell"),
    path("agreement/report/", agreement.show_report, name="report"),
    path("agreement/items/", cell.show_confusion_cell, name="cell"),
    # These precede the general routes, whose URLs they share.
    path("agreement/tables/retest.<slug:file_format>", retest.download_retest_table, name="retest-table"),
    path("agreement/figures/retest.<slug:file_format>", retest.download_retest_figure, name="retest-figure"),
    path("agreement/tables/<slug:name>.<slug:file_format>", downloads.download_table, name="table"),
    path("agreement/figures/<slug:name>.<slug:file_format>", downloads.download_figure, name="figure"),
    path("adjudication/", queue.redirect_to_main_queue, name="current-queue"),
    path("adjudication/<slug:layer_name>/", queue.show_queue, name="queue"),
    path("adjudication/<slug:layer_name>/names/", queue.toggle_name_hiding, name="hide-names"),
    path("adjudication/<slug:layer_name>/decisions/<int:pk>/undo/", queue.handle_undo_decision, name="undo"),
    path("adjudication/<slug:layer_name>/<int:pk>/", item.show_adjudication_item, name="adjudicate"),
    path("adjudication/<slug:layer_name>/<int:pk>/act/", item.handle_item_action, name="act-on-item"),
    path("discussion/<slug:layer_name>/<int:pk>/", discussion.show_discussion, name="discussion"),
    path("items/", items.show_item_list, name="items"),
    path("items/<int:pk>/", items.show_item, name="item"),
    *experiments.routes,
    *llm.routes,
    *studies.project_routes,
    *importing.routes,
    *exporting.routes,
    path("jobs/<int:pk>/", transfer_jobs.show_job, name="job"),
    path("jobs/<int:pk>/file/", transfer_jobs.download_job_output, name="job-file"),
    path("members/", members.show_member_list, name="members"),
    path("members/invitations/<int:pk>/revoke/", members.handle_revoke_invitation, name="revoke-invitation"),
    path("members/<int:pk>/", members.show_member, name="member"),
    path("audit/", audit.show_audit_log, name="audit"),
    path("tokens/", tokens.show_token_list, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.handle_revoke_token, name="revoke-token"),
]
urlpatterns = [
    path("p/<slug:slug>/", include(project_urlpatterns)),
    path("", project_views.show_project_list, name="home"),
    path(
        "sign-in/",
        LoginView.as_view(template_name="accounts/sign_in.html", form_class=accounts.SignInForm),
        name="sign-in",
    ),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", passwords.ChangePasswordView.as_view(), name="password"),
    path("reset/<uidb64>/<token>/", passwords.ResetPasswordView.as_view(), name="reset-password"),
    path("status/", status.show_status_page, name="status"),
    path("health/", status.report_health, name="health"),
    path("join/<str:secret>/", accounts.handle_invitation, name="join"),
    *studies.participant_routes,
    path("demo/enter/<str:secret>/", demo.enter_demo, name="demo-enter"),
    path("demo/switch/", demo.switch_demo_account, name="demo-switch"),
    path("projects/new/", project_views.show_new_project_form, name="new-project"),
    path("projects/from-archive/", unarchive.handle_archive_upload, name="from-archive"),
    path("api/", include("annotation.api.urls")),
]
handler500 = "annotation.api.errors.handle_server_error"
