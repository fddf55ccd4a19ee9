"""Helpers that add history to a `Study`, run exports and read their files."""

import io
import json
from zipfile import ZipFile

from annotation.models import Annotator, Item
from annotation.workflow.adjudication import referrals, resolving
from annotation.workflow.experiments.lifecycle import start_experiment
from annotation.workflow.exporting.layer_export import export_layer
from annotation.workflow.exporting.privacy import PrivacyOptions
from annotation.workflow.exporting.scope import ExportFilters
from annotation.workflow.guidelines import drafts
from annotation.workflow.labeling import questions
from annotation.workflow.projects import annotators
from annotation.workflow.rounds import practice
from modeling.plan import ExperimentConfig
from tests.factories import get_layer, import_content


def run_export(layer="votes", content="judgments", file_format="jsonl", project="p", privacy=None, **filters):
    options = {"filters": ExportFilters(**filters), "privacy": PrivacyOptions(**privacy or {})}
    return export_layer(layer=get_layer(project, layer), content=content, file_format=file_format, **options)


def read_export_bytes(export):
    with export.file as file:
        return file.read()


def export_records(*args, **options):
    return [json.loads(line) for line in read_export_bytes(run_export(*args, **options)).splitlines()]


def read_zip_entries(data):
    archive = ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def start_tfidf_experiment(project):
    return start_experiment(
        project=project, config=ExperimentConfig.from_options(recipe="per-subtype", encoder="tfidf"), use_workers=False
    )


def populate_study_history(study):
    """Add two pilots, of which the second stays open, and a row for every kind of user action.

    Return the item that has a note, a question, a reply, a highlight, a comment and a resolution, which all quote it.
    """
    first_round = study.start_round(items=3)
    item_id, second_item_id, _ = study.label_items(study.ana, first_round, "Sarcasm", "Noise|Swearing", "Analogy")
    study.label_items(study.raj, first_round, "Swearing", "Noise", None)
    text = Item.objects.get(pk=item_id).texts[0][1]
    details = {
        "note": f"a note on {text}",
        "question": f"a question on {text}",
        "highlights": [{"field": "text", "start": 0, "end": len(text), "label": "Sarcasm"}],
        "seconds": 12.3,
    }
    study.save_answer(study.ana, first_round, item_id, ["Sarcasm"], revision=1, **details)
    judgment = study.save_answer(study.ana, first_round, item_id, ["Sarcasm", "Noise"], revision=2, **details)
    questions.reply_to_question(
        lead=study.lea, judgment=judgment, question=judgment.question, text=f"a reply on {text}"
    )
    referrals.invite_comments(lead=study.lea, layer=study.reasons, item_id=item_id)
    study.reasons.comments.create(item_id=item_id, author=study.raj.annotator, text=f"a comment on {text}")
    resolution = study.adjudicate_item(item_id, "Word_Play", reason=f"a reason for {text}")
    study.adjudicate_item(second_item_id, None, reason="a lead’s verdict")

    layer = study.reasons
    resolving.add_edge_case(layer=layer, resolution=resolution)
    drafts.publish_draft(
        layer=layer, note="A case", expected_fingerprint=drafts.compute_draft_fingerprint(layer.draft_guideline)
    )
    drafts.retire_draft_label(layer=study.reasons, key="Threatening", into="Swearing")
    practice.start_practice(
        layer=study.reasons, name="Practice", item_count=1, members=[study.raj], seed=1, pass_mark=None
    )
    open_round = study.start_round(items=4, seed=2)
    study.label_items(study.ana, open_round, "Noise")
    study.claim_items(study.ana, open_round)

    import_content("id,annotator,label,device\nt1,gpt,1,a phone\nt2,gpt,0,a desk", round_name="models", by_model=True)
    study.project.items.update(metadata={"domain": "news", "author": "an author’s name"})
    study.project.metadata_fields = ["domain", "author"]
    study.project.save(update_fields=["metadata_fields"])
    Annotator.objects.filter(name="ana").update(group="a group", attributes={"age": "an age"})
    annotators.exclude_annotator(annotator=study.project.annotators.get(name="w4"), reason="a grudge")
    return Item.objects.get(pk=item_id)
