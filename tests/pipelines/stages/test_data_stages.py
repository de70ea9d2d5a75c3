"""fetch, clean, vocab and encode on a real Ray, through `pipelines.run`."""

import gzip
import json
import logging
import random
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

import pipelines
from pipelines.engine.garbage import find_garbage
from pipelines.stages.clean import chunks, duplicates, shards, workers
from pipelines.store.workdir import Workdir
from pipelines.tracking.store import Store
from tests.pipelines.corpora.forms import save_in_every_form
from tests.project import file_bytes, stages_in, synthetic_lines, write_lines
from transformer.text.shards import Pairs
from transformer.text.vocabulary import Vocabulary

GOOD = list(zip(synthetic_lines("train", "en"), synthetic_lines("train", "de"), strict=True))
DEV = [("The  dev sentence. ", "Der Satz zum Prüfen."), ("", ""), ("word " * 3000, "Wort " * 3000)]


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture
def prepare(tmp_path, workdir, shared_ray):
    def save(name, pairs):
        for side, language in enumerate(["en", "de"]):
            write_lines(tmp_path / f"{name}.{language}", [pair[side] for pair in pairs])
        return f"{name}.{{lang}}"

    def prepare(train, *overrides, until="clean", rerun=(), **data):
        data = {"source": "en", "target": "de", "train": train, "dev": save("dev", DEV), **data}
        (tmp_path / "recipe.yaml").write_text(yaml.safe_dump({"data": data, "vocab": {"size": 500}}))
        return pipelines.run(tmp_path / "recipe.yaml", overrides, workdir=workdir, until=until, rerun=rerun)[
            "stages"
        ]

    prepare.save = save
    return prepare


@pytest.fixture
def as_if_large(monkeypatch):
    """A few thousand pairs then take the way of millions: several tasks in each round on Ray."""

    def as_if_large():
        monkeypatch.setattr(workers, "FEW_BYTES", 0)
        monkeypatch.setattr(workers, "FEW_PAIRS", 0)
        monkeypatch.setattr(chunks, "CHUNK_PAIRS", 400)
        monkeypatch.setattr(duplicates, "PARTITION_PAIRS", 1_500)

    return as_if_large


def readings(stage):
    return json.loads(Path(stage["dir"], "manifest.json").read_text())["details"]["readings"]


def numbered(name, count):
    return [
        (f"{source} {name} {n}", f"{target} {name} {n}") for n, (source, target) in enumerate(GOOD[:count])
    ]


def save_table(path, rows):
    write_lines(path, map("\t".join, rows))
    return path.name


def rows(stage, pattern):
    files = sorted(Path(stage["dir"]).glob(pattern))
    return [tuple(row.values()) for file in files for row in pa.ipc.open_file(file).read_all().to_pylist()]


def dropped(stage):
    return {
        name[8:]: count for name, count in stage["metrics"].items() if name.startswith("dropped/") and count
    }


DIRTY = {
    "empty": ("Only one side.", " \u200b"),
    "max_words": ("word " * 251, "Wort " * 251),
    "max_ratio": ("Yes.", "Das ist eine Übersetzung, die sehr viel länger ist als ihr Original."),
    "copies": ("Not translated.", "not translated ."),
    "duplicates": (f" {GOOD[0][0]}\u00ad", GOOD[0][1].replace(" ", "\u00a0")),
    "overlap": ("the dev sentence .", "Eine andere Übersetzung."),
}


def test_each_rule_drops_its_pair_and_reports_it(prepare):
    clean = prepare([prepare.save("train", [*GOOD[:50], *DIRTY.values()])])["clean"]
    assert dropped(clean) == dict.fromkeys(DIRTY, 1)
    assert (clean["metrics"]["pairs_read"], clean["metrics"]["pairs_kept"]) == (56, 50)
    assert rows(clean, "train/*") == GOOD[:50]
    report = json.loads(Path(clean["dir"], "report.json").read_text())
    assert {example["rule"]: example["line"] for example in report["examples"]} == dict(
        zip(DIRTY, range(51, 57), strict=True)
    )


@pytest.mark.parametrize("rule", DIRTY)
def test_each_rule_can_be_turned_off(prepare, rule):
    clean = prepare([prepare.save("train", [*GOOD[:5], DIRTY[rule]])], f"clean.{rule}=off")["clean"]
    assert clean["metrics"]["pairs_kept"] == 6


def test_normalisation_composes_and_can_be_turned_off(prepare):
    train = [prepare.save("train", [("A  door.", "Eine Tu\u0308r.\t")])]
    assert rows(prepare(train)["clean"], "train/*") == [("A door.", "Eine Tür.")]
    untouched = prepare(train, "clean.unicode=false", "clean.whitespace=false")["clean"]
    assert rows(untouched, "train/*") == [("A  door.", "Eine Tu\u0308r.\t")]


def test_language_identification_drops_the_wrong_language_only(prepare):
    french = (
        "The committee will vote on the proposal next week.",
        "La commission votera la proposition la semaine prochaine.",
    )
    clean = prepare([prepare.save("train", [*GOOD[:200], french, ("OK.", "Gut.")])], "clean.language=true")[
        "clean"
    ]
    assert dropped(clean) == {"language": 1}
    assert french not in rows(clean, "train/*")


def test_an_undecodable_line_drops_its_pair_and_shifts_no_other(prepare, tmp_path):
    train = prepare.save("train", GOOD[:200])
    lines = (tmp_path / "train.de").read_bytes().split(b"\n")
    (tmp_path / "train.de").write_bytes(b"\n".join([*lines[:7], b"T\xfcr", *lines[8:]]))
    clean = prepare([train])["clean"]
    assert dropped(clean) == {"undecodable": 1}
    assert rows(clean, "train/*") == GOOD[:7] + GOOD[8:200]


def test_weights_and_limits(prepare):
    parts = [GOOD[:10], GOOD[10:1010], GOOD[1010:1100]]
    options = [{"weight": 3}, {"weight": 0.5}, {"limit": 7}]
    train = [{"path": prepare.save(f"part{n}", parts[n]), **options[n]} for n in range(3)]
    clean = prepare(train)["clean"]
    kept = rows(clean, "train/*")
    assert kept[:30] == [pair for pair in parts[0] for _ in range(3)]
    assert 430 < len(kept[30:-7]) < 570 and set(kept[30:-7]) < set(parts[1])
    assert kept[-7:] == parts[2][:7]
    assert dropped(clean) == {"weight": 1000 - len(kept[30:-7])}


def test_a_holdout_leaves_training_and_does_not_depend_on_order(prepare):
    def split(pairs):
        clean = prepare([prepare.save("train", pairs)], "clean.duplicates=off", dev={"holdout": 20})["clean"]
        return {(source, reference) for source, [reference] in rows(clean, "dev.arrow")}, set(
            rows(clean, "train/*")
        )

    dev, train = split(GOOD[:300] * 2)
    assert len(dev) == 20 and not dev & train and dev | train == set(GOOD[:300])
    assert split(GOOD[:300][::-1]) == (dev, train)
    with pytest.raises(pipelines.UserError, match="holdout is 20, but cleaning leaves 20"):
        split(GOOD[:20])


def test_a_corpus_that_cleaning_empties_names_the_rule(prepare):
    with pytest.raises(pipelines.UserError, match=r"No training pair is left.*copies 5"):
        prepare([prepare.save("train", [(source, source) for source, _ in GOOD[:5]])])


@pytest.mark.slow
def test_a_test_set_changes_the_training_pairs_only_if_it_leaks(prepare):
    train = [prepare.save("train", GOOD[:100])]
    prepare(train, until="encode")
    apart = prepare(train, until="encode", test={"new": prepare.save("new", GOOD[100:110])})
    assert stages_in("ran", apart) == ["fetch", "clean"]
    leaking = prepare(train, until="encode", test={"new": prepare.save("new", GOOD[99:110])})
    assert dropped(leaking["clean"]) == {"overlap": 1}
    assert leaking["encode"]["state"] == "ran"


def test_shards_decode_to_the_kept_pairs_and_dev_loses_no_line(prepare, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("pipelines"), "propagate", True)
    long = ("日本語の文 " * 20).strip(), ("中文的句子 " * 20).strip()
    stages = prepare(
        [prepare.save("train", [*GOOD[:30], *((f"{n} {long[0]}", long[1]) for n in range(4))])],
        "vocab.size=30000",
        "encode.max_tokens=19",
        until="encode",
    )
    assert "too small for vocab.size=30000" in caplog.text
    assert rows(stages["clean"], "dev.arrow") == [(source, [target]) for source, target in DEV]
    vocabulary = Vocabulary.load(Path(stages["vocab"]["dir"], "sentencepiece.model"))
    assert [tuple(vocabulary.decode(list(ids))) for ids in rows(stages["encode"], "train/*")] == GOOD[:30]
    assert dropped(stages["encode"]) == {"max_tokens": 4}
    assert "drops 4 of the 34 pairs (12%)" in stages["encode"]["warnings"][0]
    assert len(Pairs([Path(stages["encode"]["dir"], "dev.arrow")])) == len(DEV)


def test_drift_is_reported_with_its_line(prepare):
    rng = random.Random(1)
    sentences = [
        (f"{n} " + "word " * (size := rng.randint(2, 40)), f"{n} " + "Worte " * size) for n in range(900)
    ]
    sources, targets = map(list, zip(*sentences, strict=True))
    shifted = list(zip(sources, [*targets[:500], *targets[501:], "Ende"], strict=True))
    clean = prepare([prepare.save("first", GOOD[:100]), prepare.save("second", shifted)])["clean"]
    [drift] = json.loads(Path(clean["dir"], "report.json").read_text())["drift"]
    assert "second" in drift["file"] and abs(drift["line"] - 501) < 10


@pytest.mark.slow
def test_tasks_that_see_only_the_workdir_give_what_the_driver_gives(
    prepare, as_if_large, tmp_path, notices, monkeypatch
):
    monkeypatch.setattr(shards, "SHARD_PAIRS", 1_000)
    first, second, third = numbered("a", 1_700), numbered("b", 1_500), numbered("c", 50)
    save_table(tmp_path / "second.tsv", [("de", "en"), *(pair[::-1] for pair in second), ("Nur eine Seite",)])
    lines = (json.dumps({"en": source, "de": target}) for source, target in [*third, first[1_600]])
    (tmp_path / "third.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    train = [prepare.save("first", [*first, DIRTY["copies"]]), "second.tsv", "third.jsonl.gz"]
    on_driver = prepare(train, dev={"holdout": 20})["clean"]

    as_if_large()
    monkeypatch.setattr(workers.Workers, "see_local_files", lambda _: False)
    notices.clear()
    on_ray = prepare(train, dev={"holdout": 20}, rerun=["clean"])["clean"]
    assert file_bytes(on_ray["dir"]) == file_bytes(on_driver["dir"])
    assert dropped(on_ray) == {"empty": 1, "copies": 1, "duplicates": 1, "holdout": 20}
    assert set(readings(on_ray)).isdisjoint(readings(on_driver))
    assert f"{tmp_path}/second.tsv, line 1502: a row has too few columns" in notices.text
    examples = json.loads(Path(on_ray["dir"], "report.json").read_text())["examples"]
    assert [(Path(each["file"]).name, each["line"]) for each in examples if each["rule"] != "holdout"] == [
        ("first.en", 1_701),
        ("second.tsv", 1_502),
        ("third.jsonl.gz", 51),
    ]
    assert not Path(on_ray["dir"], "scratch").exists()


def test_a_fault_deep_in_a_split_file_is_refused_with_its_own_line(prepare, as_if_large, tmp_path, workdir):
    as_if_large()
    table = [("en", "de"), *numbered("d", 2_000)]
    table[1_900] = ("One sentence", "with a tab.", "Ein Satz mit Tabulator.")
    before = set(workdir.glob("readings/*/*/manifest.json"))
    with pytest.raises(pipelines.UserError, match=r"deep.tsv, line 1901, has 3 columns"):
        prepare([save_table(tmp_path / "deep.tsv", table)])
    assert set(workdir.glob("readings/*/*/manifest.json")) == before


def test_large_sides_of_different_length_are_refused_before_any_task(
    prepare, as_if_large, tmp_path, monkeypatch
):
    as_if_large()
    monkeypatch.delattr("pipelines.remote.on_demand.RayOnDemand.start")
    train = prepare.save("uneven", numbered("e", 2_000))
    write_lines(tmp_path / "uneven.de", [target for _, target in numbered("e", 1_999)])
    with pytest.raises(pipelines.UserError, match=r"uneven.en has 2,?000 lines but .*uneven.de has 1,?999"):
        prepare([train])


def test_an_added_corpus_is_the_only_one_read_and_gc_keeps_what_is_used(prepare, workdir):
    train = [prepare.save(name, numbered(name, 30)) for name in "fgh"]
    before = readings(prepare(train[:2])["clean"])
    after = prepare([train[2], *train[:2]], "clean.max_words=99")["clean"]
    assert readings(after)[1:] == before
    assert rows(after, "train/*") == [pair for name in "hfg" for pair in numbered(name, 30)]

    again = readings(prepare([train[2], *train[:2]], "clean.max_words=99", rerun=["clean"])["clean"])
    place = Workdir.at(workdir)
    garbage = {place.relative(found.folder) for found in find_garbage(place, Store(place))}
    assert garbage & {*readings(after), *again} == {readings(after)[0]}


@pytest.mark.parametrize("part", ["text", "facts"])
@pytest.mark.slow
def test_a_damaged_reading_is_named_and_made_again(prepare, workdir, notices, part):
    train = [prepare.save(part, numbered(part, 30))]
    [file] = (workdir / readings(prepare(train)["clean"])[0]).glob(f"{part}/*")
    file.write_bytes(file.read_bytes()[::-1])
    assert rows(prepare(train, "clean.max_words=99")["clean"], "train/*") == numbered(part, 30)
    assert f"{file} is damaged" in notices.text


@pytest.mark.parametrize("algorithm", ["bpe", pytest.param("unigram", marks=pytest.mark.slow)])
def test_the_other_direction_shares_readings_and_vocabulary(prepare, tmp_path, algorithm):
    table = save_table(tmp_path / "headed.tsv", [("en", "de"), *numbered(f"i{algorithm}", 60)])
    train = [
        prepare.save("both", [*numbered(algorithm, 200), *DIRTY.values()]),
        {"path": table, "weight": 0.5},
    ]

    def run(source, target, **options):
        overrides = f"data.source={source}", f"data.target={target}", f"vocab.algorithm={algorithm}"
        return prepare(train, *overrides, until="vocab", dev={"holdout": 10}, **options)

    there, back = run("en", "de"), run("de", "en")
    assert readings(back["clean"]) == readings(there["clean"])
    assert rows(back["clean"], "train/*") == [pair[::-1] for pair in rows(there["clean"], "train/*")]
    assert "shared_with" in Path(back["vocab"]["dir"], "manifest.json").read_text()

    alone = run("de", "en", rerun=["clean", "vocab"])
    assert set(readings(alone["clean"])).isdisjoint(readings(there["clean"]))
    assert "shared_with" not in Path(alone["vocab"]["dir"], "manifest.json").read_text()
    for name in ("clean", "vocab"):
        assert file_bytes(alone[name]["dir"]) == file_bytes(back[name]["dir"])


def test_a_table_without_a_header_is_not_turned_round_and_is_found_swapped(prepare, tmp_path, notices):
    train = [save_table(tmp_path / "plain.tsv", numbered("j", 40))]
    assert "warnings" not in prepare(train)["clean"]
    for state in ("ran", "cached"):
        notices.clear()
        test = {"backwards": save_table(tmp_path / "set.tsv", GOOD[900:910])}
        clean = prepare(train, "data.source=de", "data.target=en", test=test)["clean"]
        assert (clean["state"], rows(clean, "train/*")) == (state, numbered("j", 40))
        named = [warning.partition(" seem to be swapped")[0] for warning in clean["warnings"]]
        assert named == [
            "The sides of set.tsv (data.test.backwards)",
            "The sides of plain.tsv (data.train.0)",
        ]
        assert all(warning in notices.text for warning in clean["warnings"])


def test_a_rule_that_takes_much_of_one_corpus_is_named_with_the_report(prepare):
    untranslated = [(source, source) for source, _ in GOOD[500:503]]
    clean = prepare([prepare.save("sound", GOOD[:200]), prepare.save("poor", GOOD[300:307] + untranslated)])[
        "clean"
    ]
    [warning] = clean["warnings"]
    assert "copies drops 3 of the 10 pairs of poor" in warning
    assert warning.endswith(f"{clean['dir']}/report.json")


@pytest.mark.slow
def test_every_form_gives_the_same_shards(prepare, tmp_path):
    pairs = [*GOOD[:20], ('She said "007", NA; null & <b>.', "Sie sagte „007“, NA; null & <b> dazu.")]
    (tmp_path / "forms").mkdir()
    forms = save_in_every_form(pairs, tmp_path / "forms")
    results = {name: prepare([corpus], until="encode") for name, corpus in forms.items()}
    assert len(results) > 20
    assert {name for name, stages in results.items() if rows(stages["clean"], "train/*") != pairs} == set()
    assert len({stages["encode"]["dir"] for stages in results.values()}) == 1


def test_a_corrupted_shard_is_named_and_rebuilt(prepare, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("pipelines"), "propagate", True)
    train = [prepare.save("train", GOOD[200:300])]
    folder = prepare(train, until="encode")["encode"]["dir"]
    before, shard = file_bytes(folder), Path(folder, "train/00000.arrow")
    shard.write_bytes(shard.read_bytes()[:-900] + b"\xff" + shard.read_bytes()[-899:])
    rebuilt = prepare(train, until="encode")
    assert stages_in("ran", rebuilt) == ["encode"]
    assert f"{shard} is damaged" in caplog.text
    assert file_bytes(rebuilt["encode"]["dir"]) == before


@pytest.mark.slow
def test_many_chunks_equal_a_plain_loop_and_a_rerun_on_one_cpu(prepare):
    rng = random.Random(7)
    pairs = [(f"{source} {n}", f"{target} {n}") for source, target in GOOD[:40] for n in range(3000)]
    pairs = [rng.choice(pairs) if rng.random() > 0.01 else ("", "leer") for _ in range(130_000)]
    train = [prepare.save("first", pairs[:60_001]), prepare.save("second", pairs[60_001:])]
    stages = prepare(train, "vocab.sample=5000", until="encode")
    assert rows(stages["clean"], "train/*") == [pair for pair in dict.fromkeys(pairs) if pair[0]]
    assert stages["clean"]["metrics"]["pairs_kept"] + sum(dropped(stages["clean"]).values()) == 130_000

    import ray

    occupant = ray.util.placement_group([{"CPU": 1}] * max(1, int(ray.cluster_resources()["CPU"]) - 1))
    ray.get(occupant.ready())  # which leaves Ray Data one CPU
    names = ["clean", "vocab", "encode"]
    again = prepare(train, "vocab.sample=5000", until="encode", rerun=names)
    ray.util.remove_placement_group(occupant)
    assert stages_in("ran", again) == names
    for name in names:
        assert again[name]["dir"] != stages[name]["dir"]
        assert file_bytes(again[name]["dir"]) == file_bytes(stages[name]["dir"]) != {}
