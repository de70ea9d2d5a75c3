"""One sentence about what is wrong with a recipe."""

import difflib

from pydantic import ValidationError

from pipelines.corpora import Corpus
from pipelines.recipes.schema import DEFAULTS


def unknown_key(key: str) -> str:
    known = [*DEFAULTS, *{name.partition(".")[0] for name in DEFAULTS}, "extends"]
    typed = key.lower().replace("-", "_")
    if typed == "extends":
        return f"The key {key} is not known here. Write `extends`, in a recipe's file."
    misplaced = [name for name in DEFAULTS if name.partition(".")[2] == typed.rpartition(".")[2]]
    nearest = difflib.get_close_matches(typed, known if typed in known else misplaced or known, 1, 0.0)
    return f"The recipe key {key} is not known. Did you mean {nearest[0]}? `dragoman recipes base` lists all."


def describe(error: ValidationError) -> str:
    problems = error.errors()
    problem = next((each for each in problems if each["type"] == "extra_forbidden"), problems[0])
    names = [str(name) for name in problem["loc"] if str(name)[:1] not in "<["]
    key = ".".join(names[:2] if names[0] == "cluster" else names)
    if problem["type"] == "extra_forbidden":
        fields = ["holdout"] if "<holdout>" in problem["loc"] else [*Corpus.model_fields, "holdout"]
        nearest = difflib.get_close_matches(names[-1].lower(), fields, 1, 0.0)[0]
        return f"The recipe key {key} is not known. Did you mean {'.'.join([*names[:-1], nearest])}?"
    if problem["type"] == "missing":
        return f"The recipe does not set {key}. Add it."
    if problem["type"] == "value_error":
        return f"In the recipe's {key}: {problem['msg'].removeprefix('Value error, ')}."
    rule = problem["msg"].removeprefix("Input ").partition(", unable")[0]
    given = "empty" if problem["input"] is None else repr(problem["input"])[:80]
    return f"The recipe's {key} is {given}, but {rule[0].lower()}{rule[1:]}."
