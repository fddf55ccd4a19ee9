import numpy as np

from annotation.agreement.ratings import Ratings


def build_ratings_from_judgments(judgments):
    """Build `Ratings` from a list of (item id, annotator index, answer) tuples."""
    answers = tuple(sorted({answer for _, _, answer in judgments}))
    rows = [(item, annotator, answers.index(answer)) for item, annotator, answer in judgments]
    item_ids, annotator_indexes, answer_codes = np.array(rows, dtype=np.int64).reshape(-1, 3).T
    return Ratings.from_codes(item_ids, annotator_indexes, answer_codes, answers)
