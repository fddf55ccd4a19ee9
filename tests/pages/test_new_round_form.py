def test_new_round_form_shows_error_when_no_member_is_selected(study):
    response = study.create_client(study.lea).post("/p/p/rounds/new/", {"name": "Pilot", "seed": 1, "a0": 1})
    assert "Choose the people who will label." in response.text
