import re
from xml.etree import ElementTree

import pytest

from annotation.reports.figures import FIGURES
from annotation.reports.tables import TABLES
from annotation.workflow.statistics import advice, select_judgments
from tests.factories import Study, get_agreement, get_layer, import_content, parse_csv_rows
from tests.latex import compile_latex_tables

INJECTION_PAYLOAD = r"=$x_{1}$ \input{a} 5% & <b>#"


@pytest.fixture
def lead_client(study):
    rows = [
        f"t{index},{annotator},{label}"
        for index, pair in enumerate(["AA", "AB", "BB", "BB"])
        for annotator, label in zip("xy", pair, strict=True)
    ]
    text = (
        "\n".join(["item,annotator,label", *rows])
        .replace("A", INJECTION_PAYLOAD)
        .replace(",x,", f",{INJECTION_PAYLOAD},")
    )
    import_content(text, layer_name="odd", round_name=INJECTION_PAYLOAD)
    return study.create_client(study.lea)


def test_scale_distribution_is_in_numeric_order(study):
    rows = [
        f"t{index},{annotator},{label}" for index, label in enumerate([10, 10, 10, 2, -1, -1]) for annotator in "xy"
    ]
    import_content("\n".join(["item,annotator,label", *rows]), layer_name="rating", read_options={"shape": "scale"})
    response = study.create_client(study.lea).get("/p/p/agreement/labels/?layer=rating")
    assert [row.cells[0] for row in response.context["distribution_table"].rows] == ["-1", "2", "10", "Total"]
    assert "split into two distant groups" in response.text


@pytest.mark.parametrize("name", TABLES)
def test_user_text_is_escaped_in_every_table(lead_client, name):
    latex, csv = (
        lead_client.get(f"/p/p/agreement/tables/{name}.{extension}?layer=odd") for extension in ("tex", "csv")
    )
    assert r"\end{table}" in latex.text
    assert not re.search(r"\\input|(?<!\\)\$x|5% |<b>|(?<!\\)#", latex.text)
    assert not any(cell.startswith("=") for row in parse_csv_rows(csv.content) for cell in (*row, *row.values()))


def test_table_csv_has_unrounded_values(lead_client):
    fleiss = parse_csv_rows(lead_client.get("/p/p/agreement/tables/coefficients.csv?layer=odd").content)[0]
    kappa = get_agreement(layer="odd")["coefficients"]["fleiss_kappa"]
    assert [float(fleiss[f"Value{part}"]) for part in ("", " low", " high", " n")] == [
        kappa["value"],
        *kappa["ci95"],
        4,
    ]


@pytest.mark.parametrize("name", FIGURES)
def test_every_figure_renders_with_and_without_data(lead_client, name):
    svg = ElementTree.fromstring(lead_client.get(f"/p/p/agreement/figures/{name}.svg?layer=odd").content)
    assert INJECTION_PAYLOAD[:20] in "".join(svg.itertext())
    assert lead_client.get(f"/p/p/agreement/figures/{name}.pdf?layer=reasons").content.startswith(b"%PDF")


def test_confusion_cell_lists_its_items(lead_client):
    def list_item_keys(a, b):
        return [
            item.key
            for item, _ in lead_client.get("/p/p/agreement/items/", {"layer": "odd", "a": a, "b": b}).context["rows"]
        ]

    assert (list_item_keys(INJECTION_PAYLOAD, "B"), list_item_keys("B", "B"), list_item_keys("B", "nope")) == (
        ["t1"],
        ["t2", "t3"],
        [],
    )


def test_methods_paragraph_reports_the_computed_values(study):
    round = study.start_round(seed=9)
    items = study.label_items(study.ana, round, "Noise", "Noise", "Sarcasm", "Sarcasm")
    study.label_items(study.raj, round, "Noise", "Sarcasm", "Sarcasm", "Sarcasm")
    study.adjudicate_item(items[1], "Noise")
    paragraph = study.create_client(study.lea).get("/p/p/agreement/report/").context["paragraph"]
    for phrase in (
        "2 annotators gave 8 judgments on 4 items",
        "4 at agreement level A0; seed 9",
        "75.0%",
        "Cohen’s κ was 0.50",
        "decided the label of 1 item",
    ):
        assert phrase in paragraph


def test_fast_annotator_gets_a_warning_with_median_times(db):
    study = Study(items=90)
    round = study.start_round(items=30)
    for member, seconds in ((study.ana, 9), (study.raj, 1)):
        for item in study.claim_items(member, round, 30).item_ids:
            study.save_answer(member, round, item, ["Noise"], seconds=seconds)
    [warning] = advice.find_annotator_warnings(select_judgments(layer=get_layer(name="reasons")))
    assert (warning["annotator"], warning["evidence"]) == (
        "raj",
        "Takes 1.0 s on an item where the others take 9.0 s (medians over 30 items).",
    )


@pytest.mark.parametrize(
    ("query", "count"),
    [("q=CLOWN", 6), ("q=text", 0), ("q=t7", 1), ("level=A0&split=dev", 2), ("final=votes:1", 18), ("final=odd:", 1)],
)
def test_the_item_browser_searches_and_filters(lead_client, query, count):
    assert lead_client.get(f"/p/p/items/?{query}").context["page"].paginator.count == count


def test_item_page_shows_the_full_history_after_the_viewer_labels_it(study):
    round = study.start_round(study.ana, study.lea, items=1)
    lead_client = study.create_client(study.lea)
    [item] = study.label_items(study.ana, round, "Noise")
    study.save_answer(study.ana, round, item, ["Sarcasm"], revision=1)
    assert (
        "Sarcasm"
        not in lead_client.get(f"/p/p/items/{item}/").text + lead_client.get("/p/p/items/").text.partition("<table>")[2]
    )
    study.label_items(study.lea, round, "Analogy")
    study.adjudicate_item(item, "Analogy")
    events = lead_client.get(f"/p/p/items/{item}/").context["sections"][1].rows
    assert [(name, event.action, event.answer) for event, name in events] == [
        ("ana", "answered", "Noise"),
        ("ana", "revised", "Sarcasm"),
        ("lea", "answered", "Analogy"),
        ("lea", "decided", "Analogy"),
    ]


@pytest.mark.parametrize(
    ("phrase", "expected_keys"), [("été (sec", ["a"]), ("привет", ["b"]), ("é.é", []), ("ÉTÉ", ["a"])]
)
def test_search_ignores_case_in_any_script(study, phrase, expected_keys):
    import_content("id,text\na,Un Été (SEC)\nb,ПРИВЕТ всем")
    page = study.create_client(study.lea).get("/p/p/items/", {"q": phrase}).context["page"]
    assert [item.key for item in page] == expected_keys


@pytest.mark.parametrize("shape", ["scale", "single"])
def test_competence_says_that_it_ignores_the_order_of_ratings(study, shape):
    import_content("id,annotator,label\nt0,a,1\nt0,b,2\nt1,a,3\nt1,b,3", layer_name="tone", shape=shape)
    text = study.create_client(study.lea).get("/p/p/agreement/annotators/?layer=tone").text
    assert ("treat ratings as unordered" in text) == (shape == "scale")


def test_download_name_has_the_round_and_level_and_another_round_keeps_the_breakdown(study):
    for _ in range(2):
        round = study.start_round(items=1)
        study.label_items(study.ana, round, "Noise")
        study.label_items(study.raj, round, "Sarcasm")
    client = study.create_client(study.lea)
    response = client.get("/p/p/agreement/tables/coefficients.csv?round=Pilot+1&level=category")
    assert 'filename="p-reasons-pilot-1-by-category-coefficients.csv"' in response["Content-Disposition"]
    html = client.get("/p/p/agreement/breakdown/?by=annotator").text
    assert '<input type="hidden" name="by" value="annotator">' in html


@pytest.mark.parametrize(
    ("shape", "answers"), [("single", "a b c"), ("ranked", "a|b b c|a"), ("set", "a|b b c"), ("scale", "-2 0 2")]
)
def test_every_table_compiles(lead_client, shape, answers):
    rows = [
        f"t{index},w{annotator},{answers.split()[index * annotator % 3]}"
        for index in range(36)
        for annotator in range(4)
    ]
    import_content("\n".join(["item,annotator,label", *rows]), layer_name="shaped", read_options={"shape": shape})
    urls = [f"/p/p/agreement/tables/{name}.tex?layer={layer}" for name in TABLES for layer in ("shaped", "odd")]
    compile_latex_tables([lead_client.get(url).content for url in urls])
