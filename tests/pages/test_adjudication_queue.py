from annotation.views.adjudication import queue


def test_batch_decision_is_rejected_if_an_answer_changed_while_the_queue_was_rendered(study, monkeypatch):
    round = study.start_round(items=1)
    [item_id] = study.label_items(study.ana, round, "Sarcasm")
    study.label_items(study.raj, round, "Noise")
    count_answers = queue._count_answers

    def count_answers_then_revise(*args, **kwargs):
        answer_counts = count_answers(*args, **kwargs)
        study.save_answer(study.raj, round, item_id, ["Swearing"], revision=1)
        return answer_counts

    client = study.create_client(study.lea)
    url = "/p/p/adjudication/reasons/"
    with monkeypatch.context() as patch:
        patch.setattr(queue, "_count_answers", count_answers_then_revise)
        [stale_row] = client.get(url).context["rows"]
    assert stale_row.answer_counts == {"Noise": 1, "Sarcasm": 1}

    decision = {"answer": "Sarcasm", "reason": "It mocks."}
    response = client.post(url, decision | {"seen": f"{item_id}:{stale_row.etag}"})
    assert not study.reasons.resolutions.exists()

    [current_row] = response.context["rows"]
    client.post(url, decision | {"seen": f"{item_id}:{current_row.etag}"})
    assert study.reasons.resolutions.get().answer == "Sarcasm"
