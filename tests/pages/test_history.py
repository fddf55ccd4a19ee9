import pytest

from annotation.views.labeling import screen_state
from annotation.workflow.rounds import practice
from taxonomy.errors import UserError
from tests.factories import export_bytes, import_content, parse_csv_rows


@pytest.fixture
def round(study):
    round = study.start_round()
    round.items = study.claim_items(study.ana, round, 4).item_ids
    study.save_answer(study.ana, round, round.items[0], ["Sarcasm", "Noise"], unsure=True, seconds=2)
    study.save_answer(study.ana, round, round.items[1], ["Noise"], note="a thought")
    study.save_answer(study.ana, round, round.items[2], None)
    study.save_answer(study.ana, round, round.items[3], None, question="Which one?")
    study.label_items(study.raj, round, "Noise")
    return round


@pytest.mark.parametrize(
    ("query", "expected_indexes"),
    [("", [0, 1, 2, 3]), ("label=Noise", [0, 1]), ("mark=unsure", [0]), ("q=thought", [1]), ("mark=flagged", [3])],
)
def test_history_lists_and_filters_the_annotators_own_answers(study, round, query, expected_indexes):
    page = study.create_client(study.ana).get(f"/p/p/history/?{query}").context["page"]
    assert sorted(round.items.index(judgment.item_id) for judgment in page) == expected_indexes


def test_skipped_and_flagged_items_export_distinct_statuses(round):
    statuses = [row["status"] for row in parse_csv_rows(export_bytes(layer="reasons")) if row["annotator"] == "ana"]
    assert sorted(statuses) == ["flagged", "labelled", "labelled", "skipped"]


def test_reply_notifies_the_annotator_and_later_revisions_are_not_blind(study, round):
    ana = study.create_client(study.ana)
    flagged_judgment = round.judgments.get(question="Which one?")
    study.create_client(study.lea).post(
        f"/p/p/questions/{flagged_judgment.pk}/reply/", {"question": "Which one?", "reply": "Sarcasm."}
    )
    assert "has answered 1 question" in ana.get("/p/p/").text
    assert "Sarcasm." in ana.get("/p/p/history/").text
    assert "has answered" not in ana.get("/p/p/").text
    revised = study.save_answer(
        study.ana, round, flagged_judgment.item_id, ["Sarcasm"], question="Which one?", revision=1
    )
    assert (revised.answer, revised.blind_answer, revised.reply) == ("Sarcasm", "", "Sarcasm.")


def test_seconds_accumulate_over_revisions_but_not_over_retries(study, round):
    for _ in range(2):
        judgment = study.save_answer(study.ana, round, round.items[0], ["Noise"], seconds=3, revision=1)
    assert judgment.seconds == 5


@pytest.mark.parametrize("overrides", [{"end": 999}, {"start": 4}, {"field": "other"}, {"label": "Sarcasm"}])
def test_highlight_with_an_invalid_range_field_or_label_is_rejected(study, round, overrides):
    highlight = {"field": "text", "start": 0, "end": 4, "label": "Noise"}
    with pytest.raises(UserError, match="highlight"):
        study.save_answer(study.ana, round, round.items[1], ["Noise"], highlights=[highlight | overrides], revision=1)


@pytest.mark.parametrize("file_format", ["csv", "jsonl"])
def test_highlights_questions_and_seconds_round_trip_through_an_export(study, round, file_format):
    highlight = {"field": "text", "start": 0, "end": 4, "label": "Noise"}
    study.save_answer(study.ana, round, round.items[1], ["Noise"], highlights=[highlight], revision=1)
    import_content(export_bytes(layer="reasons", file_format=file_format), f"f.{file_format}", project="q")

    def export_rows(project):
        rows = parse_csv_rows(export_bytes(project, "reasons"))
        return sorted((row["item"], row["highlights"], row["question"], row["seconds"]) for row in rows)

    imported_rows = export_rows("q")
    assert imported_rows == export_rows("p")
    assert any('"text":"What"' in row[1] for row in imported_rows)


def test_own_examples_are_the_annotators_latest_answers_in_the_layer(study, round):
    main_round = study.start_round(kind="main")
    items = study.label_items(study.ana, main_round, "Noise", "Noise|Analogy")
    study.label_items(study.ana, study.start_round(layer=study.votes), "1")
    study.adjudicate_item(round.items[0], "Swearing")
    practice_round = practice.start_practice(
        layer=study.reasons, name="P", item_count=1, members=[study.ana], seed=1, pass_mark=None
    )
    practice_round.participants.update(is_briefed=True)
    study.label_items(study.ana, practice_round, "Swearing")
    examples_by_label = screen_state.build_own_examples(study.get_participant(study.ana, main_round))
    item_ids_by_label = {key: [example["item"] for example in examples] for key, examples in examples_by_label.items()}
    assert item_ids_by_label == {"Noise": items[::-1], "Sarcasm": round.items[:1]}
