import csv

import sacrebleu

from tests.project import write_lines

HYPOTHESES = ["the cat sat on the mat today", "", "a dog barked\u2028at the postman loudly"]
REFERENCES = [
    ["the cat sat on a mat today", "nothing", "the dog barked at the postman loudly"],
    ["a cat sat on the mat today", "nothing", "a dog barked at a postman"],
]


def test_the_published_scores_of_wmt21_to_every_digit(project, mirror):
    [published] = mirror.rglob("published-bleu.tsv")
    rows = list(csv.DictReader(published.read_text().splitlines(), delimiter="\t"))
    assert len(rows) == 3
    for row in rows:
        scores = project.json(
            "score", published.with_name(row["hypothesis"]), "--ref", published.with_name(row["reference"])
        )
        assert scores["bleu"] == float(row["bleu"])


def test_several_references_however_they_were_saved(project):
    write_lines(project.folder / "hyp", HYPOTHESES)
    write_lines(project.folder / "a", REFERENCES[0])
    (project.folder / "b").write_text("\ufeff" + "\r\n".join(REFERENCES[1]))
    scores = project.json("score", "hyp", "--ref", "a", "--ref", "b")
    assert scores["bleu"] == sacrebleu.corpus_bleu(HYPOTHESES, REFERENCES).score
    assert scores["chrf"] == sacrebleu.corpus_chrf(HYPOTHESES, REFERENCES).score
    assert scores["signature"].startswith("nrefs:2|case:mixed|eff:no|tok:13a|smooth:exp")


def test_a_reference_of_another_length_or_none(project):
    write_lines(project.folder / "hyp", HYPOTHESES)
    write_lines(project.folder / "short", REFERENCES[0][:2])
    assert "hyp has 3 lines but short has 2" in project.dragoman("score", "hyp", "--ref", "short").refusal()
    assert "gone" in project.dragoman("score", "hyp", "--ref", "gone").refusal()
