"""The import actions. An import is atomic: it stores all of its files or, after an error, nothing."""

from django.db import transaction

from annotation import formats
from annotation.formats import ImportProgressCallback, InputFiles
from annotation.formats.corpus import Corpus
from annotation.models import Project, Transfer
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.pending import check_no_import_since
from annotation.workflow.importing.plan import ImportPlan
from annotation.workflow.importing.recovery import hold_import_lock, open_pending_import
from annotation.workflow.importing.report import ImportReport
from annotation.workflow.projects.project_setup import build_slug, create_project


def import_files(
    *,
    project_name: str,
    files: InputFiles,
    options: ImportOptions | None = None,
    dry_run: bool = False,
    progress: ImportProgressCallback = lambda step, fraction: None,
) -> ImportReport:
    """Import `files`, creating the project and the layer if they do not exist.

    `progress` may raise an exception to cancel, which changes nothing.
    """
    options = options or ImportOptions()
    slug = build_slug(project_name, "project")
    corpora = formats.read_corpora(files, options, progress)
    if dry_run or any(corpus.problems for corpus in corpora):
        # Nothing will be stored, so no lock is needed. Planning adds its own errors to those of the readers.
        project = Project.objects.filter(slug=slug).first() or Project(slug=slug)
        plan = _plan_without_lock(project, corpora, options, progress)
        plan.raise_for_errors(show_all=dry_run)
        return plan.report

    def plan_import(project: Project) -> ImportPlan:
        plan = ImportPlan(project, corpora, options, progress)
        plan.raise_for_errors()
        return plan

    with hold_import_lock(slug, progress):
        if stored_project := Project.objects.filter(slug=slug).first():
            plan = plan_import(stored_project)
            with open_pending_import(slug, plan.estimate_row_count(), progress) as pending:
                plan.apply_import(pending)
            return plan.report
        row_count = sum(len(corpus.items) + len(corpus.judgments) for corpus in corpora)
        with open_pending_import(slug, row_count, progress) as pending:
            with transaction.atomic():
                project = create_project(name=project_name)
                pending.begin_new_project(project)
            plan = plan_import(project)
            plan.apply_import(pending)
        return plan.report


def create_import_transfer(*, project: Project, files: InputFiles, options: ImportOptions, dry_run: bool) -> Transfer:
    """Run `import_files` and return its `Transfer`. A dry run gets one too, so that the API has a URL for it."""
    report = import_files(project_name=project.slug, files=files, options=options, dry_run=dry_run)
    return report.transfer or project.transfers.create(kind=Transfer.Kind.IMPORT, result=report.to_result())


def preview_import(
    *, project: Project, files: InputFiles, options: ImportOptions, progress: ImportProgressCallback
) -> ImportPlan:
    """Return the plan of an import, including its errors, without storing anything."""
    corpora = formats.read_corpora(files, options, progress)
    return _plan_without_lock(project, corpora, options, progress)


def _plan_without_lock(
    project: Project, corpora: list[Corpus], options: ImportOptions, progress: ImportProgressCallback
) -> ImportPlan:
    plan = ImportPlan(project, corpora, options, progress)
    if project.pk:
        check_no_import_since(project)
    return plan
