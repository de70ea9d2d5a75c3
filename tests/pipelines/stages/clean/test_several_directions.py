"""Cleaning a recipe of several directions. These corpora are synthetic, and too small to start Ray."""

from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

import pipelines
from pipelines.corpora.texts import direction_of
from tests.project import write_lines

TEXTS = {
    "en": "The door number {} is open and the house is very old.",
    "de": "Die Tür Nummer {} ist offen und das Haus ist sehr alt.",
    "fr": "La porte numéro {} est ouverte et la maison est très vieille.",
}
EN_DE, EN_FR, DE_EN = ("en", "de"), ("en", "fr"), ("de", "en")


def corpus(name, numbers, direction):
    for language, text in TEXTS.items():
        write_lines(Path(f"{name}.{language}"), map(text.format, numbers))
    return {"path": f"{name}.{{lang}}", "source": direction[0], "target": direction[1]}


def numbers_in(rows, direction):
    """Each row must be the two sides of one sentence, in these languages."""
    numbers = [int(source.split()[3]) for source, _ in rows]
    assert rows == [tuple(TEXTS[language].format(number) for language in direction) for number in numbers]
    return numbers


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    """One for all, since most of a run's time goes on making MLflow's database."""
    return tmp_path_factory.mktemp("runs")


@pytest.fixture
def clean(tmp_path, monkeypatch, workdir):
    monkeypatch.chdir(tmp_path)

    def clean(*overrides, **data):
        Path("recipe.yaml").write_text(yaml.safe_dump({"data": {"source": "en", "target": "de", **data}}))
        stage = pipelines.run("recipe.yaml", overrides, workdir=workdir, until="clean")["stages"]["clean"]
        train, dev = {}, {}
        for shard in sorted(Path(stage["dir"], "train").iterdir()):
            table = pa.ipc.open_file(shard).read_all()
            rows = [(row["source"], row["target"]) for row in table.to_pylist()]
            train.setdefault(direction_of(table), []).extend(numbers_in(rows, direction_of(table)))
        for row in pa.ipc.open_file(Path(stage["dir"], "dev.arrow")).read_all().to_pylist():
            direction = tuple(row["direction"].split())
            dev.setdefault(direction, []).extend(numbers_in([(row["source"], *row["references"])], direction))
        return train, dev, stage

    return clean


def test_duplicates_and_languages_go_by_direction_and_leaks_by_any(clean):
    train, dev, stage = clean(
        "clean.language=true",
        "data.temperature=1",
        train=[corpus("a", range(10), each) for each in (EN_DE, EN_FR, DE_EN)]
        + [corpus("b", [9, 10], EN_DE)],
        dev=[corpus("dev1", [0], EN_FR), corpus("dev2", [1], DE_EN)],
        test={"held": corpus("test", [2], EN_DE)},
    )
    assert train == {EN_DE: [*range(3, 11)], EN_FR: [*range(3, 10)], DE_EN: [*range(3, 10)]}
    assert dev == {EN_FR: [0], DE_EN: [1]}
    assert (stage["metrics"]["dropped/duplicates"], stage["metrics"]["dropped/overlap"]) == (1, 9)
    assert any("data.dev has nothing from en to de," in warning for warning in stage["warnings"])


def test_a_holdout_comes_from_each_direction_and_is_trained_on_in_none(clean):
    corpora = [corpus("a", range(30), each) for each in (EN_DE, EN_FR, DE_EN)]
    train, dev, stage = clean(train=corpora, dev={"holdout": 3})
    assert not any("data.dev" in warning for warning in stage.get("warnings", []))
    assert [len(numbers) for numbers in dev.values()] == [3, 3, 3]
    rest = sorted(set(range(30)).difference(*dev.values()))
    assert train == dict.fromkeys([EN_DE, EN_FR, DE_EN], rest)
    with pytest.raises(pipelines.UserError, match="leaves 3 distinct pairs from en to fr"):
        clean(train=[corpora[0], corpus("b", range(3), EN_FR)], dev={"holdout": 3})


def test_auto_holds_out_of_each_direction_by_its_own_size(clean):
    corpora = [corpus("a", range(800), EN_DE), corpus("b", range(800, 880), EN_FR)]
    _, dev, stage = clean(train=corpora, dev={"holdout": "auto"})
    assert {direction: len(numbers) for direction, numbers in dev.items()} == {EN_DE: 20, EN_FR: 2}
    assert stage["chosen"] == {"data.dev.holdout": 20}


def test_temperature_repeats_a_small_direction_evenly_across_chunks_and_shards(clean, monkeypatch):
    monkeypatch.setattr("pipelines.stages.clean.chunks.CHUNK_PAIRS", 4)
    monkeypatch.setattr("pipelines.stages.clean.shards.SHARD_PAIRS", 7)
    corpora = [corpus("a", range(50), EN_DE), corpus("b", range(8), EN_FR)]
    train, *_ = clean("data.temperature=2", train=corpora, dev=corpus("dev", [99], EN_DE))
    assert train[EN_DE] == [*range(50)]
    assert len(train[EN_FR]) / 50 == pytest.approx(8**0.5 / 50**0.5)
    times = Counter(train[EN_FR])
    assert sorted(times) == [*range(8)] and set(times.values()) == {2, 3}


@pytest.mark.slow
def test_a_direction_that_cleaning_empties_is_refused(clean):
    with pytest.raises(pipelines.UserError, match="No training pair is left from en to fr"):
        clean(train=[corpus("a", range(9), EN_DE), corpus("b", [0], EN_FR)], dev=corpus("dev", [0], EN_DE))


@pytest.mark.slow
def test_newer_rules_take_over_the_shards_with_their_directions(clean, monkeypatch):
    data = {
        "train": [corpus("a", range(6), each) for each in (EN_DE, DE_EN)],
        "dev": corpus("dev", [9], EN_DE),
    }
    clean(**data)
    monkeypatch.setattr("pipelines.stages.clean.stage.Clean.revision", 99)
    train, _, stage = clean(**data, test={"held": corpus("test", [0], EN_DE)})
    assert "added later" in Path(stage["dir"], "report.json").read_text()
    assert train == {EN_DE: [1, 2, 3, 4, 5], DE_EN: [1, 2, 3, 4, 5]}
