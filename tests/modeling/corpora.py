"""Small corpora for the tests: reviews of meals, whose label follows from one word."""

import random
from collections import Counter
from dataclasses import replace
from itertools import cycle, product

from modeling.config import RecipeOptions, RunConfig
from modeling.recipes import RECIPES
from modeling.snapshot import Example, Snapshot
from taxonomy.guideline import Guideline, Shape
from taxonomy.levels import compute_agreement_level, find_majority_label

TASK = Guideline(title="Is it rude?", labels=[{"key": "no", "name": "Polite"}, {"key": "yes", "name": "Rude"}])
REASONS = Guideline(
    title="Why?",
    shape="ranked",
    categories=[{"key": "Ambiguity", "name": "Ambiguity"}, {"key": "Missing_Info", "name": "Missing information"}],
    labels=[
        {"key": "Sarcasm", "name": "Sarcasm", "category": "Ambiguity"},
        {"key": "Word_Play", "name": "Word play", "category": "Ambiguity"},
        {"key": "No_context", "name": "No context", "category": "Missing_Info"},
        {"key": "Ungrammatical", "name": "Ungrammatical", "category": "Missing_Info"},
    ],
)
REASON_SETS = REASONS.model_copy(update={"shape": Shape.SET})
ADJECTIVES = {"no": ["lovely", "wonderful", "delicious"], "yes": ["disgusting", "awful", "revolting"]}
DISHES = {"train": ["soup", "bread", "cake", "rice", "fish"], "dev": ["salad", "pie"], "test": ["tea", "cheese"]}
OPENINGS = ["", "honestly ", "we all thought that "]


def build_example(key, split, no=0, yes=0, text=None, reasons=(), document=""):
    votes = +Counter(no=no, yes=yes)
    level = compute_agreement_level(max(no, yes), no + yes)
    return Example(
        key, (key if text is None else text,), split, find_majority_label(votes), dict(votes), level, reasons, document
    )


def build_test_snapshot(*examples, reasons=None):
    return Snapshot(TASK, reasons, examples)


def build_meals_snapshot():
    examples = []
    for split, dishes in DISHES.items():
        for label, adjectives in ADJECTIVES.items():
            for (dish, adjective), opening in zip(product(dishes, adjectives), cycle(OPENINGS)):
                votes = {"no": 1, "yes": 1} | {label: 4}
                text = f"{opening}the {dish} was {adjective}"
                examples.append(build_example(f"{split}/{len(examples)}", split, text=text, **votes))
    return build_test_snapshot(*examples)


def get_true_label(text):
    return "yes" if text.split()[-1] in ADJECTIVES["yes"] else "no"


def vote_correctly(text, generator):
    return get_true_label(text)


def vote_inversely(text, generator):
    return "no" if get_true_label(text) == "yes" else "yes"


def vote_randomly(text, generator):
    return generator.choice(["no", "yes"])


def vote_with_fish_bias(text, generator):
    return "yes" if "fish" in text else get_true_label(text)


def build_voted_snapshot(*annotators, sizes=(("train", 240), ("dev", 60), ("test", 60))):
    """Each annotator is a function from a text and a random generator to a vote. Their names are a0, a1 and so on."""
    generator = random.Random(0)
    examples = []
    dishes = [dish for split_dishes in DISHES.values() for dish in split_dishes]
    split_names = [split for split, size in sizes for _ in range(size)]
    for split in split_names:
        dish = "fish" if generator.random() < 0.3 else generator.choice(dishes)
        adjective = generator.choice(ADJECTIVES[generator.choice(["no", "yes"])])
        text = f"{generator.choice(OPENINGS)}the {dish} {generator.choice(dishes[:4])} was {adjective}"
        voters = {f"a{index}": annotator(text, generator) for index, annotator in enumerate(annotators)}
        example = build_example(f"{split}/{len(examples):03}", split, text=text, **Counter(voters.values()))
        examples.append(replace(example, voters=voters))
    return build_test_snapshot(*examples)


def list_recipe_settings(recipe, snapshot, **options):
    return [trial.setting for trial in RECIPES[recipe].build_trials(snapshot, RecipeOptions(**options))]


def map_split_examples(snapshot, split, transform):
    """Apply `transform` to the examples of `split`, and drop those for which it returns None."""
    examples = (transform(example) if example.split == split else example for example in snapshot.examples)
    return replace(snapshot, examples=tuple(filter(None, examples)))


def flip_votes(example):
    return build_example(example.key, example.split, example.votes["yes"], example.votes["no"], example.texts[0])


def build_test_config(**overrides):
    defaults = {"recipe": "per-subtype", "setting": "A++/A+", "encoder": "tfidf", "seed": 1, "epochs": 1}
    return RunConfig(**(defaults | overrides))


def ignore_progress(*arguments):
    pass
