"""JSON Lines, JSON and Parquet."""

import json

import pyarrow as pa
import pytest

from pipelines.corpora.formats import json as json_reader
from tests.pipelines.corpora import forms

PAIRS = [("one", "eins"), ("two", "zwei")]
RECORDS = [{"en": english, "de": german} for english, german in PAIRS]


@pytest.mark.parametrize(
    "document",
    [
        RECORDS,
        {"version": 1, "data": RECORDS},
        {"first": RECORDS[0], "second": RECORDS[1]},
        {"de": ["eins", "zwei"], "en": ["one", "two"]},
        {"de": {"0": "eins", "1": "zwei"}, "en": {"0": "one", "1": "two"}},
        {"columns": ["de", "en"], "index": [0, 1], "data": [["eins", "one"], ["zwei", "two"]]},
        PAIRS,
        [{"source": {"text": en, "id": 1}, "target": {"text": de, "id": 2}} for en, de in PAIRS],
        [{"source": "web", "translation": record} for record in RECORDS],
        [RECORDS[0], None, {}, {"DE": "zwei", "EN": "two"}],
    ],
)
@pytest.mark.parametrize("indent", [None, 0, 2])
def test_the_layouts_of_a_json_document(save, read, document, indent):
    assert read(save("c.json", json.dumps(document, indent=indent))) == PAIRS


@pytest.mark.parametrize("name", ["c.json", "c.jsonl"])
def test_the_content_decides_between_json_and_json_lines(save, read, name):
    one_a_line = "\ufeff\n" + forms.json_lines(RECORDS).replace("\n", "\r\n\r\n")
    indented = "".join(json.dumps(record, indent=2) + "\n" for record in RECORDS)
    for text in one_a_line, indented, json.dumps(RECORDS), forms.json_lines(PAIRS):
        assert read(save(name, text)) == PAIRS
    assert read(save(name, json.dumps(RECORDS[0]))) == PAIRS[:1]


def test_values_that_are_not_strings(save, read, notices):
    text = '{"en": 1.50, "de": null}\n{"en": true, "de": NaN}\n{"en": "alone"}\n{"en": null, "de": null}\n'
    assert read(save("c.jsonl", text)) == [("1.50", ""), ("true", ""), ("alone", "")]
    assert "line 3: a record lacks a field" in notices.text


def test_even_the_first_record_may_lack_a_field(save, read):
    assert read(save("c.json", json.dumps([{"de": "null"}, *RECORDS]))) == [("", "null"), *PAIRS]


def test_named_and_numbered_fields_do_not_depend_on_the_order_of_keys(save, read, refusal):
    name = save("c.jsonl", '{"t": {"q": "one", "a": "eins"}}\n{"t": {"a": "zwei", "q": "two"}}\n')
    assert "1 't.q', 2 't.a'" in refusal(name)
    for columns in "q,a", "t.q,t.a", "1,2":
        assert read(name, columns=columns) == PAIRS


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"en": "two", "de": "zw', "line 2, column 21, is not valid JSON"),
        ('{"en": "two", "de": ["zwei"]}', "line 2, has a list"),
        ('{"fr": "deux", "it": "due"}', "line 2, leaves doubt"),
        ('"two"', "line 2, is not a record"),
        ("[" * 100_000, "line 2, is nested"),
    ],
    ids=range(5),
)
def test_a_bad_line_is_named(save, refusal, line, expected):
    assert f"c.jsonl, {expected}" in refusal(save("c.jsonl", f"{json.dumps(RECORDS[0])}\n{line}\n"))


def test_a_bad_document_is_refused(save, refusal, monkeypatch):
    assert "line 7, column" in refusal(save("c.json", json.dumps(RECORDS, indent=1)[:-20]))
    assert "is nested" in refusal(save("c.json", "[" * 100_000))
    assert "holds no pairs" in refusal(save("c.json", "[]"))
    monkeypatch.setattr(json_reader, "MAX_DOCUMENT_CHARACTERS", 10)
    assert "JSON Lines" in refusal(save("c.json", json.dumps(RECORDS)))


@pytest.mark.parametrize("bad", [b"gr\xfcn", b"half \\ud83d"])
def test_an_undecodable_record_drops_only_its_pair(save, rows, bad):
    name = save("c.jsonl", b'{"en": "a", "de": "%s"}\n' % bad + forms.json_lines(RECORDS * 50).encode())
    assert [pair.undecodable for pair in rows(name)] == [True] + [False] * 100


@pytest.mark.parametrize(
    "columns",
    [
        {"DE": pa.array(["eins", "zwei"]).dictionary_encode(), "EN": pa.array([b"one", b"two"])},
        {"source": pa.array(["one", None, "two"], pa.large_string()), "target": ["eins", None, "zwei"]},
        {"translation": [RECORDS[0], None, RECORDS[1]]},
        {"translation": pa.array([list(r.items()) for r in RECORDS], pa.map_(pa.string(), pa.string()))},
    ],
)
def test_the_layouts_of_parquet(save, read, columns):
    assert read(save("c.parquet", forms.parquet(pa.table(columns)))) == PAIRS


def test_bad_parquet_is_refused(save, refusal):
    def saved(**columns):
        return save("c.parquet", forms.parquet(pa.table(columns)))

    assert "1 'a', 2 'b'" in refusal(saved(a=["x"], b=["y"]))
    assert "column de holds list" in refusal(saved(en=["x"], de=[["y"]]))
    assert "line 1, is not valid" in refusal(saved(en=["x"], de=[b"\xff"]))
    assert "line 1, is over the limit" in refusal(saved(en=["x"], de=["y" * 2_000_001]))
    assert "truncated" in refusal(save("c.parquet", forms.parquet(pa.Table.from_pylist(RECORDS))[:-9]))
