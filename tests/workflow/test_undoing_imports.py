import pytest

from annotation.models import Annotator, GuidelineVersion, Item, Judgment, Layer, Outcome, Project, Revision, Round
from annotation.workflow.experiments.lifecycle import start_experiment
from annotation.workflow.guidelines import publishing
from annotation.workflow.importing.undo import undo_import
from modeling.plan import ExperimentConfig
from taxonomy import loaders
from taxonomy.errors import UserError
from tests.factories import Study, build_votes_csv, get_layer, import_content

pytestmark = pytest.mark.usefixtures("db")

VOTES_CSV = "id,text,annotator,label\n1,a,x,0\n1,a,y,0\n2,b,x,0\n2,b,y,1\n3,,x,1\n"


def dump_rows():
    models = (Project, Layer, GuidelineVersion, Round, Item, Annotator, Judgment, Revision, Outcome)
    return [list(model.objects.order_by("pk").values()) for model in models]


def undo_reported_import(report):
    undo_import(transfer=report.transfer)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,text,annotator,label,mood\n1,a,z,1,calm\n4,d,x,1,calm\n4,d,z,0,cross", {}),
        ("item,annotator,label\n2,y,0\n2,z,1", {"update": True}),
        ("id,text,split,context,topic\n3,c,dev,Earlier,news\n1,a,dev,,sport", {}),
        ("item,rater1,rater2\n1,A,B", {"layer_name": "topics", "round_name": "first"}),
        ("item,annotator,primary\n2,m,Noise", {"layer_name": "reasons", "by_model": True}),
        ("item,label\n2,SUBJ", {"layer_name": "reasons", "scheme": loaders.load_guideline("subjectivity")}),
        ("annotator,group,age\nx,staff,30", {}),
    ],
    ids=["additions", "revisions", "completions", "layer", "models", "scheme", "attributes"],
)
def test_undo_restores_all_rows(content, options):
    import_content(VOTES_CSV)
    rows_before = dump_rows()
    report = import_content(content, **options)
    import_content(VOTES_CSV, project="other")
    rows_after_imports = dump_rows()
    undo_reported_import(report)
    undo_import(transfer=Project.objects.get(slug="other").transfers.get())
    Project.objects.get(slug="other").delete()
    assert rows_after_imports != dump_rows() == rows_before


def test_undo_of_only_human_annotator_makes_models_count_again():
    import_content("item,annotator,label\n1,m,A\n2,m,B", by_model=True)
    rows_before = dump_rows()
    undo_reported_import(import_content("item,annotator,label\n1,ana,B"))
    assert dump_rows() == rows_before


def test_undo_requires_reverse_order_and_ignores_no_op_import():
    first_report = import_content(VOTES_CSV)
    second_report = import_content("item,annotator,label\n1,z,1")
    no_op_report = import_content(VOTES_CSV)
    for report, expected_error in ((first_report, "later import"), (no_op_report, "changed nothing")):
        with pytest.raises(UserError, match=expected_error):
            undo_reported_import(report)
    undo_reported_import(second_report)
    undo_reported_import(first_report)
    assert not Item.objects.exists()


@pytest.mark.parametrize(("guideline_update", "expects_layer"), [({}, False), ({"rules": ("Read it twice.",)}, True)])
def test_undo_deletes_layer_unless_guideline_was_edited(guideline_update, expects_layer):
    report = import_content(VOTES_CSV)
    publishing.rename_labels(layer=get_layer(), names={"0": "Fine", "1": "Rude"}, positive="1")
    publishing.publish_guideline(layer=get_layer(), guideline=get_layer().guideline.model_copy(update=guideline_update))
    undo_reported_import(report)
    assert Layer.objects.filter(name="votes").exists() == expects_layer


@pytest.mark.parametrize(
    ("create_dependent_data", "expected_error"),
    [
        (lambda study: study.start_round(), "round “Pilot 1” has items from it"),
        (lambda study: study.adjudicate_item(study.reasons.outcomes.get().item_id, "Sarcasm"), "adjudicated"),
        (
            lambda study: start_experiment(
                project=study.project,
                config=ExperimentConfig.from_options(recipe="per-subtype", encoder="tfidf"),
                use_workers=False,
            ),
            "experiment",
        ),
    ],
    ids=["round", "decision", "experiment"],
)
def test_undo_is_rejected_when_later_data_depends_on_import(create_dependent_data, expected_error):
    report = import_content(build_votes_csv())
    if expected_error == "adjudicated":
        report = import_content("item,annotator,primary\nt2,a,Noise\nt2,b,Sarcasm", layer_name="reasons")
    create_dependent_data(Study(items=0))
    rows_before = dump_rows()
    with pytest.raises(UserError, match=expected_error):
        undo_reported_import(report)
    assert dump_rows() == rows_before


def test_undo_is_allowed_after_labeling_other_items(study):
    round = study.start_round()
    report = import_content("id,text,annotator,label\nnew,Hello,w0,1")
    [item] = study.label_items(study.ana, round, "Noise")
    undo_reported_import(report)
    assert (Item.objects.count(), round.judgments.get().item_id) == (36, item)


def test_replacing_metadata_is_reported_and_blocks_undo():
    import_content("id,text,topic\n1,a,news")
    report = import_content("id,text,topic\n1,a,sport", update=True)
    assert "cannot be undone" in " ".join(report.format_notes())
    with pytest.raises(UserError, match="replaced stored metadata"):
        undo_reported_import(report)
