"""Generate the fixtures in `a540cc1/`. README.md has the command.

This script imports the code of commit a540cc1, so it keeps that commit's module and function names.
"""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import django

DISHES = ["soup", "bread", "cake", "rice", "fish", "salad", "pie", "tea"]
ADJECTIVES = ["lovely", "wonderful", "delicious", "disgusting", "awful", "revolting"]
OPENINGS = ["honestly", "today"]
TOKEN = "example-token"
UNLABELLED_CSV = "id,text\nnew-1,today the tea was lovely\nnew-2,honestly the fish was awful\n"
LAST_IMPORT_CSV = """\
id,text,annotator,label,gold,course
t0,honestly the soup was lovely,w0,1,1,starter
late-1,today the cheese was awful,w9,1,1,dessert
"""
LAYER_NAMES = ["votes", "reasons", "topics", "rating"]


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "annotation.site.cli", *map(str, arguments)], check=True)


def get_text(index):
    return f"{OPENINGS[index // 48]} the {DISHES[index // 6 % 8]} was {ADJECTIVES[index % 6]}"


def import_corpus():
    """Import 96 items in 16 batches. Each batch has two items at each agreement level."""
    from annotation.workflow.erasing import erase
    from tests.cast import load

    from annotation.models import Project
    from annotation.workflow.importing.undo import undo_import

    lines = ["id,text,split,batch,context,document,position,annotator,label,age,device"]
    for index in range(96):
        split = ("train", "train", "dev", "test")[index // 6 % 4]
        item = f"t{index},{get_text(index)},{split},b{index // 6},How was it?,menu-{index // 6},{index % 6}"
        lines += [f"{item},w{voter},{int(voter < index % 6)},{30 + voter},d{(index + voter) % 3}" for voter in range(5)]
    lines.append("erased,a sentence that is erased later,train,none,,,,w0,0,30,d0")
    load("\n".join(lines))
    project = Project.objects.get()
    erase(project=project, keys=["erased"])
    undo_import(transfer=load("id,text\nundone,an item whose import is undone").transfer)
    load("id,annotator,label\nt1,a-model,1\nt2,a-model,0", round_name="Models", by_model=True)
    load("id,annotator,label\nt0,w0,food|price\nt0,w1,food", layer_name="topics", mapping={"shape": "set"})
    load("id,annotator,label\nt0,w0,1\nt0,w1,3\nt1,w0,2", layer_name="rating", mapping={"shape": "scale"})
    reasons = [f"t{index},{'Sarcasm' if index % 6 < 3 else 'Noise'}" for index in range(54, 96) if 0 < index % 6 < 5]
    load("\n".join(["id,label", *reasons]), layer_name="reasons", round_name="Imported")


def start_round(study, name, kind, batch, members, **options):
    """Start a round over the two most disputed items of `batch`, and return it with their ids in key order."""
    from annotation.workflow.sampling import Sample

    from annotation.workflow import rounds

    sample = Sample({"A0": 2}, seed=1, metadata_field="batch", metadata_value=f"b{batch}")
    round = rounds.start_round(layer=study.reasons, name=name, kind=kind, sample=sample, people=members, **options)
    round.participants.update(is_briefed=True)
    return round, sorted(round.slots.values_list("item_id", flat=True))


def save_answers(study, member, round, item_ids, *answers):
    study.claim(member, round, count=2)
    for item_id, answer in zip(item_ids, answers, strict=False):
        study.save(member, round, item_id, answer and answer.split("|"))


def publish_draft(study, note):
    from annotation.workflow import drafts

    layer = study.reasons
    drafts.publish_draft(layer=layer, note=note, seen=drafts.fingerprint(layer.drafted))


def add_history(study):
    """Add revisions, a question, highlights, decisions, a decided case, practice and an extra round."""
    from annotation.workflow import annotators, practice, questions, referrals, review

    round, (first, second) = start_round(study, "Pilot", "pilot", 0, [study.ana, study.raj])
    save_answers(study, study.ana, round, [first, second], "Sarcasm", "Noise|Swearing")
    save_answers(study, study.raj, round, [first, second], "Swearing", "Analogy")
    details = {"note": "Un peu d’ironie", "question": "Is this ironic?", "unsure": True, "seconds": 12.5}
    details["highlights"] = [{"field": "text", "start": 0, "end": 8, "label": "Sarcasm"}]
    study.save(study.ana, round, first, ["Sarcasm"], revision=1, **details)
    judgment = study.save(study.ana, round, first, ["Sarcasm", "Noise"], revision=2, **details)
    questions.reply_to(lead=study.lea, judgment=judgment, question=judgment.question, text="It may be.")
    referrals.invite_comments(lead=study.lea, layer=study.reasons, item_id=first)
    referrals.comment(author=study.raj, layer=study.reasons, item_id=first, text="I read it literally.")
    referrals.ask_another(lead=study.lea, layer=study.reasons, item_id=second, member=study.eva)
    extra_round = study.reasons.rounds.get(kind="extra")
    extra_round.participants.update(is_briefed=True)
    study.label(study.eva, extra_round, "Noise")
    review.make_edge_case(
        layer=study.reasons, resolution=study.decide(first, "Sarcasm", reason="The praise is mocking.")
    )
    study.decide(second, None, reason="Both readings hold.")
    publish_draft(study, "Added a decided case.")
    round = practice.start_practice(
        layer=study.reasons, name="Practice", count=1, people=[study.eva], seed=1, pass_mark=50
    )
    round.participants.update(is_briefed=True)
    study.label(study.eva, round, "Noise")
    practice.try_again(participant=study.participant(study.eva, round))
    study.label(study.eva, round, "Sarcasm")
    annotators.set_group(annotator=study.ana.annotator, group="linguists")
    study.project.annotators.filter(name="w1").update(attributes={"first_language": "Welsh"})


def add_stale_rows(study):
    """Perform each sequence of actions after which a540cc1 leaves derived rows stale."""
    from annotation.workflow import annotators, referrals, review, rounds, staffing

    round, item_ids = start_round(study, "Excluded while closed", "main", 1, [study.kim, study.raj], judgments_wanted=1)
    save_answers(study, study.kim, round, item_ids, "Noise", "Noise")
    rounds.set_open(round=round, is_open=False)
    annotators.exclude(annotator=study.kim.annotator, reason="Answered at random")
    rounds.set_open(round=round, is_open=True)

    round, item_ids = start_round(study, "Included while closed", "main", 2, [study.sam, study.raj], judgments_wanted=1)
    save_answers(study, study.sam, round, item_ids, "Noise", "Sarcasm")
    annotators.exclude(annotator=study.sam.annotator, reason="A mistake")
    rounds.set_open(round=round, is_open=False)
    annotators.include(annotator=study.sam.annotator)
    rounds.set_open(round=round, is_open=True)

    round, item_ids = start_round(study, "Annotator removed", "main", 3, [study.ana, study.raj], judgments_wanted=2)
    save_answers(study, study.ana, round, item_ids, "Noise", "Sarcasm")
    staffing.remove_person(round=round, member=study.raj)

    round, item_ids = start_round(study, "Skipped", "pilot", 4, [study.ana, study.raj, study.sam])
    save_answers(study, study.ana, round, item_ids, "Noise", "Sarcasm")
    save_answers(study, study.raj, round, item_ids, "Noise", "Sarcasm")
    save_answers(study, study.sam, round, item_ids, None, "Sarcasm")

    round, item_ids = start_round(study, "Unanimous", "pilot", 5, [study.ana, study.raj])
    save_answers(study, study.ana, round, item_ids, "Noise", "Sarcasm")
    save_answers(study, study.raj, round, item_ids, "Noise", "Sarcasm")
    round, item_ids = start_round(study, "Single answer", "main", 5, [study.sam], judgments_wanted=1)
    save_answers(study, study.sam, round, item_ids, "Analogy", "Sarcasm")

    round, (first, second) = start_round(study, "Decided twice", "pilot", 6, [study.ana, study.raj])
    save_answers(study, study.ana, round, [first, second], "Noise", "Noise")
    save_answers(study, study.raj, round, [first, second], "Analogy", "Analogy")
    referrals.ask_another(lead=study.lea, layer=study.reasons, item_id=first, member=study.eva)
    for label in ("Noise", "Analogy"):
        review.make_edge_case(layer=study.reasons, resolution=study.decide(first, label, reason=f"It is {label}."))
    review.make_edge_case(layer=study.reasons, resolution=study.decide(second, "Noise", reason="Undone later."))
    review.undo(lead=study.lea, layer=study.reasons, resolutions=study.reasons.resolutions.filter(item=second))
    publish_draft(study, "Added more decided cases.")


def save_encoder(directory):
    import torch
    import transformers

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "was", *DISHES, *ADJECTIVES, *OPENINGS]
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=128,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(directory)
    transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)


def add_experiments(study):
    """Train in this process, as the tests of a540cc1 do, and label a file with the transformer."""
    import io

    import pytest
    from annotation.formats.mapping import Mapping
    from django.conf import settings

    from annotation.models import Slip
    from annotation.workflow import outcomes, prediction_job
    from annotation.workflow.experiments import feedback, predicting
    from tests.experiments import child, finished

    save_encoder(settings.ENCODERS_FOLDER / "tiny")
    with pytest.MonkeyPatch.context() as monkeypatch:
        child.__wrapped__(monkeypatch, settings, settings.ENCODERS_FOLDER)
        options = {"encoder": "tiny", "epochs": 12, "batch_size": 8, "learning_rate": 1e-2, "frozen_share": 0}
        transformer = finished(study, "per-subtype", **options)
        for recipe in ("per-subtype", "training-mix", "soft-labels", "predict-disputes", "suggest-reasons"):
            finished(study, recipe)
        finished(study, "multi-task", **options | {"epochs": 1})
        slips = finished(study, "find-slips")
        slips.refresh_from_db()
        if not feedback.queue_slips(slips):
            item = study.project.items.get(key="t5")
            Slip.objects.create(layer=study.votes, item=item, doubted="1", expected="0", confidence=0.9)
            outcomes.refresh(study.votes, [item.pk])
        transformer.refresh_from_db()
        file = io.BytesIO(UNLABELLED_CSV.encode())
        prediction_job.predict_here(
            predicting.start_prediction(experiment=transformer, name="new.csv", file=file, mapping=Mapping())
        )
    suggestions = feedback.suggestions_for(study.reasons)
    round, item_ids = start_round(study, "Suggested", "main", 7, [study.ana], suggestions=suggestions)
    save_answers(study, study.ana, round, item_ids, "Sarcasm")


def add_remaining_rows(study):
    from annotation.workflow.exporting.stored import store
    from django.core.files.base import ContentFile
    from django.utils import timezone

    from annotation.models import Role, Token, Worker
    from annotation.models.access import digest_of
    from annotation.workflow import access, drafts, exporting
    from annotation.workflow.importing import uploads

    drafts.retire_label(layer=study.reasons, key="Threatening", into="Swearing")
    access.invite(project=study.project, role=Role.ANNOTATOR, name="A guest")
    access.create_token(project=study.project, name="Example", can_write=True)
    Token.objects.update(digest=digest_of(TOKEN))
    uploads.keep(project=study.project, files=[ContentFile(b"id,text\nuploaded,today the pie was cold", "upload.csv")])
    store(project=study.project, make=lambda: exporting.export(layer=study.votes, content="final", file_format="csv"))
    Worker.objects.create(name="worker-1", can_fine_tune=False, queues=["short"], seen_at=timezone.now())


def fetch_api_responses(paths):
    from django.test import Client

    client = Client(headers={"Authorization": f"Bearer {TOKEN}", "Host": "localhost"})
    responses = {path: client.get(f"/api/v1/projects/p/{path}") for path in paths}
    assert all(response.status_code == 200 for response in responses.values()), responses
    return {
        path: response.getvalue().decode() if response.streaming else response.json()
        for path, response in responses.items()
    }


def generate_sqlite_fixtures(home, output_directory):
    from annotation.workflow.upgrading import upgrade
    from django.apps import apps
    from django.db import connection
    from tests.cast import Study, load

    from annotation.models import Role, Run, User
    from annotation.workflow.projects import add_member

    upgrade()
    import_corpus()
    study = Study(items=0)
    for name in ("eva", "kim", "sam"):
        setattr(
            study, name, add_member(project=study.project, user=User.objects.create_user(name), role=Role.ANNOTATOR)
        )
    User.objects.filter(username="adam").update(is_owner=True)
    add_history(study)
    add_stale_rows(study)
    add_experiments(study)
    add_remaining_rows(study)
    before_last_import = fetch_api_responses(["items/", "annotators/", "judgments/", "resolutions/", "final-labels/"])
    load(LAST_IMPORT_CSV, round_name=study.votes.rounds.first().name, update=True, mapping={"final": "gold"})

    paths = ["", "items/", "annotators/", "guidelines/", "rounds/", "imports/", "exports/"]
    paths += [
        f"{name}/?layer={layer}" for name in ("judgments", "resolutions", "final-labels") for layer in LAYER_NAMES
    ]
    paths += [f"experiments/{pk}/" for pk in sorted(study.project.experiments.values_list("pk", flat=True))]
    export_id = study.project.transfers.get(kind="export").pk
    responses = fetch_api_responses(paths)
    stored_files = {
        "export": study.project.transfers.get(pk=export_id).file.read().decode(),
        "prediction": study.project.experiments.get(pk=1).predictions.get().labels.read().decode(),
    }
    expected = {"api": responses, "before_last_import": before_last_import, "files": stored_files}
    with ZipFile(output_directory / "expected.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("expected.json", json.dumps(expected, indent=1))

    run = Run.objects.get(experiment=1)
    (output_directory / "model.zip").write_bytes(run.weights.read())
    (output_directory / "predictions.npz").write_bytes(run.predictions.read())
    (output_directory / "snapshot.json").write_bytes(run.experiment.snapshot.read())
    run_command("archive", "p", "--out", output_directory / "archive.zip")
    run_command("backup", output_directory / "backup-sqlite.zip")
    rows = {model: list(model.objects.all()) for model in apps.get_app_config("annotation").get_models()}
    assert all(rows.values()), [model for model in rows if not rows[model]]
    (home.parent / "rows.pickle").write_bytes(pickle.dumps(rows))
    connection.close()
    with ZipFile(output_directory / "data-directory.zip", "w", ZIP_DEFLATED) as archive:
        for path in sorted(home.rglob("*")):
            if path.is_file():
                archive.write(path, path.relative_to(home))


def generate_postgresql_backup(home, output_directory):
    """Copy the SQLite rows with their ids, so that one set of expected values serves both backups."""
    from annotation.workflow.upgrading import upgrade
    from django.db import transaction

    upgrade()
    with transaction.atomic():
        for rows in pickle.loads((home.parent / "rows.pickle").read_bytes()).values():
            for row in rows:
                row.save_base(raw=True, force_insert=True)
    run_command("backup", output_directory / "backup-postgresql.zip")


def main():
    home, output_directory = Path(os.environ["DISSENSUS_HOME"]), Path(sys.argv[1])
    is_postgresql = bool(os.environ.get("DATABASE_URL"))
    if not is_postgresql:
        home.mkdir(parents=True)
        (home / "key.secret").write_text("not-a-secret-" * 5)
        output_directory.mkdir(exist_ok=True)
    os.environ["DJANGO_SETTINGS_MODULE"] = "annotation.site.settings"
    django.setup()
    (generate_postgresql_backup if is_postgresql else generate_sqlite_fixtures)(home, output_directory)


if __name__ == "__main__":
    main()
