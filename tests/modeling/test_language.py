import pytest

from modeling.language import suggest_multilingual_encoder
from modeling.plan import ExperimentConfig
from modeling.presets import MINILM, MULTILINGUAL_ENCODER


@pytest.mark.parametrize(
    ("encoder", "text", "is_suggested"),
    [
        (MINILM, "<user> Какой хороший день <url>", True),
        (MINILM, "今天天气很好 <url>", True),
        (MINILM, "يوم جميل", True),
        (MINILM, "Hôm nay trời đẹp", False),
        (MINILM, "𝐁𝐨𝐥𝐝 𝐭𝐞𝐱𝐭 with α and 😀", False),
        (MINILM, "123", False),
        (MULTILINGUAL_ENCODER, "Какой хороший день", False),
        ("tfidf", "Какой хороший день", False),
    ],
)
def test_multilingual_encoder_is_suggested_for_other_scripts(encoder, text, is_suggested):
    config = ExperimentConfig.from_options(recipe="per-subtype", encoder=encoder)
    assert (MULTILINGUAL_ENCODER in suggest_multilingual_encoder(config, [(text,)])) == is_suggested
