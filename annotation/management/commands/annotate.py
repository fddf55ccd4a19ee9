import json
import signal
import sys
from dataclasses import fields
from typing import Any

from django.core.management import CommandParser

from annotation.management.base import DissensusCommand
from annotation.models import Job, LlmJob, LlmRequest
from annotation.workflow.formatting import format_count
from annotation.workflow.jobs.llm_job import run_llm_job_locally
from annotation.workflow.llm import lifecycle, planning, trials
from annotation.workflow.projects.project_setup import find_layer, find_project
from taxonomy.errors import UserError


def parse_temperature(value: str) -> float | None:
    return None if value == "none" else float(value)


class Command(DissensusCommand):
    help = "Send items to the language model at DISSENSUS_LLM_URL, and store its answers. Needs no server or worker."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument("--model", required=True, metavar="NAME", help="the model's name on the server")
        parser.add_argument("--layer", default="reasons", help="the question to ask (default: reasons)")
        parser.add_argument(
            "--round", default="", metavar="NAME", help="its items (default: the disputed items with no final label)"
        )
        parser.add_argument("--limit", type=int, metavar="N", help="send a random sample of N items")
        parser.add_argument("--draft", action="store_true", help="try the draft guideline on the adjudicated items")
        parser.add_argument("--dry-run", action="store_true", help="print the prompt and the estimate; send nothing")
        parser.add_argument("--yes", action="store_true", help="on a terminal, do not ask for confirmation")
        parser.add_argument(
            "--temperature", type=parse_temperature, default=0.0, metavar="T", help="0 (default) to 2, or none"
        )
        parser.add_argument(
            "--max-tokens",
            type=int,
            default=planning.DEFAULT_MAX_TOKENS,
            metavar="N",
            help="the limit for each reply (default: %(default)s)",
        )
        parser.add_argument(
            "--concurrency",
            type=int,
            default=planning.DEFAULT_CONCURRENCY,
            metavar="N",
            help="requests in flight (default: %(default)s)",
        )
        parser.add_argument("--json", action="store_true", help="print the job's counts as JSON")

    def handle(self, **options: Any) -> None:
        # SIGTERM cancels the job, as Ctrl+C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        layer = find_layer(find_project(options["project"]), options["layer"])
        job_options = planning.JobOptions(**{field.name: options[field.name] for field in fields(planning.JobOptions)})
        plan = planning.plan_job(layer=layer, options=job_options)
        if options["dry_run"]:
            self._print_plan(plan, options["json"])
            return
        if llm_job := lifecycle.get_active_jobs(layer, plan.llm_job.model_name).first():
            self._print_notice(f"Job {llm_job.pk} with this model is unfinished. Continuing it.")
            self._run_job(llm_job)
            if planning.is_same_selection(llm_job, plan.llm_job):
                self._print_result(llm_job, options["json"])
                return
            plan = planning.plan_job(layer=layer, options=job_options)
        if not plan.item_ids:
            self._print_notice(lifecycle.NO_ITEMS_MESSAGE)
            if options["json"]:
                self.stdout.write("null")
            return
        self._print_notice(f"To send: {_format_summary(plan)}")
        if sys.stdin and sys.stdin.isatty() and not options["yes"]:
            self._print_notice("Send them? [y/N]")
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise UserError("Nothing was sent.")
        llm_job = lifecycle.start_job(
            layer=layer, options=job_options, confirmation=plan.fingerprint, use_workers=False
        )
        self._run_job(llm_job)
        self._print_result(llm_job, options["json"])

    def _run_job(self, llm_job: LlmJob) -> None:
        with self.show_spinner() as show_progress:

            def show_status() -> None:
                job = Job.objects.get(pk=llm_job.job_id)
                show_progress(job.message or f"Asking {llm_job.model_name}", job.progress)

            run_llm_job_locally(llm_job, show_status)

    def _print_notice(self, text: str) -> None:
        self.stderr.write(text, style_func=str)

    def _print_plan(self, plan: planning.JobPlan, as_json: bool) -> None:
        document = plan.build_document(viewer=None)
        if as_json:
            self.stdout.write(json.dumps(document, indent=2))
            return
        self.stdout.write(f"{document['draft_prompt'] or document['prompt']}\n\n{document['example_item']}\n\n")
        self.stdout.write(f"Nothing was sent. Without --dry-run: {_format_summary(plan)}")

    def _print_result(self, llm_job: LlmJob, as_json: bool) -> None:
        llm_job.refresh_from_db()
        status = lifecycle.get_job_status(llm_job)
        round_name = llm_job.round.name if llm_job.round else None
        trial = trials.compare_trial_answers(llm_job, viewer=None) if llm_job.is_trial else None
        if as_json:
            self.stdout.write(json.dumps({"id": llm_job.pk, "round": round_name, **status, "trial": trial}, indent=2))
        else:
            self.stdout.write(
                f"Job {llm_job.pk}: {status['answered']:,} answered, {status['refused']:,} refused,"
                f" {status['invalid']:,} invalid, {status['failed']:,} failed."
            )
            if round_name:
                self.stdout.write(f"The model-labelled answers are in the round “{round_name}”.")
            if trial:
                self.stdout.write(trials.format_trial_text(trial))
        if status["can_resume"] or status["state"] != Job.State.FINISHED:
            failed_request = llm_job.requests.filter(status=LlmRequest.Status.FAILED).order_by("pk").first()
            sentences = [
                status["message"],
                f"First failure: {failed_request.note}" if failed_request else "",
                f"{format_count(status['pending'] + status['failed'], 'request')} left: run the command again.",
            ]
            raise UserError("\n".join(filter(None, sentences)))


def _format_summary(plan: planning.JobPlan) -> str:
    return (
        f"{format_count(len(plan.item_ids), 'item')} {plan.item_description}, to {plan.llm_job.model_name} at"
        f" {plan.llm_job.host}. About {plan.token_estimate.input_tokens:,} input and"
        f" {plan.token_estimate.output_tokens:,} output tokens."
    )
