import datetime
import io
import zipfile

import openpyxl
import pytest

from pipelines.corpora.formats import xlsx
from tests.pipelines.corpora import forms

PAIRS = [("Hello, you.", "Hallo, du."), ("Thanks", "Danke"), ("Yes; no", "Ja; nein")]
BACKWARDS = [pair[::-1] for pair in PAIRS]
WRITERS = {
    "c.tsv": forms.tsv,
    "c.txt": forms.tsv,
    "comma.csv": forms.delimited,
    "semicolon.CSV": lambda rows: forms.delimited(rows, ";"),
    "c.xlsx": lambda rows: forms.xlsx({"Sheet": rows}),
}


@pytest.fixture(params=WRITERS)
def table(request, save):
    """Saves rows as each kind of table in turn."""
    return lambda rows: save(request.param, WRITERS[request.param](rows))


@pytest.mark.parametrize(
    "header",
    [
        ("de", "en"),
        (" DE ", "EN"),
        ("de-DE", "en_US"),
        ("deu_Latn", "eng_Latn"),
        ("German", "english"),
        ("Deutsch", "Englisch"),
        ("German (de)", "English text"),
        ("Target", "Source"),
        ("tgt_text", "srcText"),
        ("Source (de)", "Target (en)"),
        ("Translation", "English"),
    ],
)
def test_a_header_in_any_spelling_and_order(table, read, header):
    assert read(table([header, *BACKWARDS])) == PAIRS


def test_titles_empty_rows_and_other_columns_are_skipped(table, read):
    rows = [("Our corpus, 2024",), (), ("", "id", "source", "de", "en"), ("", "", "", "", "")]
    rows += [("", "7", "web", *pair) for pair in BACKWARDS] + [(" ",), ()]
    assert read(table(rows)) == PAIRS


def test_a_header_that_recurs_is_no_pair(table, read):
    assert read(table([("en", "de"), *PAIRS] * 2)) == PAIRS * 2


def test_without_a_header_the_log_shows_the_first_pair(table, read, notices):
    assert read(table(PAIRS)) == PAIRS
    assert "no header" in notices.text and "'Hello, you.' → 'Hallo, du.'" in notices.text


@pytest.mark.parametrize("first", [("NA", "null"), ("No.", "Nein."), ("007", "007"), ("Hi", "Hallo")])
def test_a_short_first_pair_is_no_header(table, read, first):
    assert read(table([first, *PAIRS])) == [first, *PAIRS]


def test_numbered_sentences_are_no_header(table, read):
    pairs = [(f"source {number}", f"target {number}") for number in range(3)]
    assert read(table(pairs)) == pairs


@pytest.mark.parametrize(
    "header",
    [("en", "fr"), ("French", "Spanish"), ("sentence1", "sentence2"), ("id", "Satz"), ("en", "de", "de")],
)
def test_a_doubtful_header_is_refused_with_its_columns(table, refusal, header):
    message = refusal(table([header, *PAIRS]))
    assert f"1 {header[0]!r}, 2 {header[1]!r}" in message and "`columns`" in message


def test_row_numbers_are_not_taken_for_the_source(table, read, refusal):
    numbered = table([(str(number), *pair) for number, pair in enumerate(PAIRS)])
    assert "`columns`" in refusal(numbered)
    assert read(numbered, columns=[2, 3]) == PAIRS


def test_a_column_of_ids_is_not_taken_for_indonesian(table, refusal):
    assert "`columns`" in refusal(table([("id", "en", "Kalimat"), ("1", "Yes", "Ya, benar")]), "en", "id")


def test_columns_by_name_or_number(table, read, refusal):
    name = table([("Theirs", "Ours"), *BACKWARDS])
    assert read(name, columns="ours,THEIRS") == PAIRS
    assert "1 'Theirs', 2 'Ours'" in refusal(name, columns="ours,mine")
    assert "1 'Theirs', 2 'Ours'" in refusal(name, columns="1,3")
    for header in ("de", "en"), ("French", "Spanish"), ("text_a", "text_b"):
        assert read(table([header, *BACKWARDS]), columns=[2, 1]) == PAIRS
    glossary = [("English", "Englisch"), *PAIRS]
    assert read(table(glossary), columns=[1, 2]) == glossary


def test_a_table_without_pairs_is_refused(table, refusal):
    assert "holds no pairs" in refusal(table([("en", "de")]))


def test_a_table_too_wide_to_be_a_corpus_is_refused(save, refusal):
    assert "line 1, has over 16,384 columns" in refusal(save("c.csv", "a," * 20_000))


def test_a_tab_inside_a_sentence_is_refused_until_columns_are_given(save, read, refusal):
    name = save("c.tsv", "one\teins\ntwo\tand a half\tzweieinhalb\n")
    assert "line 2, has 3 columns" in refusal(name)
    assert len(read(name, columns=[1, 2])) == 2


def test_an_unquoted_comma_inside_a_sentence_is_refused(save, refusal):
    assert "line 3, has 4 columns" in refusal(save("c.csv", "en,de\none,eins\nYes, sir,Ja, Herr\n"))


def test_a_row_without_its_last_cell_has_a_blank_side_and_a_warning(save, read, notices):
    assert read(save("c.tsv", "one\teins\ntwo\nsix\tsechs\t\n")) == [
        ("one", "eins"),
        ("two", ""),
        ("six", "sechs"),
    ]
    assert "line 2: a row has too few columns" in notices.text


def test_quotation_marks_in_tsv_are_text(save, read, notices):
    name = save("c.tsv", '"Open\tAuf\nshut"\tzu\n"Say ""hi"""\tx\n')
    assert read(name) == [('"Open', "Auf"), ('shut"', "zu"), ('"Say ""hi"""', "x")]
    assert "set `format` to csv" in notices.text


def test_a_name_that_puts_the_target_first_gets_a_warning(save, read, notices):
    assert read(save("news.de-en.tsv", forms.tsv(BACKWARDS))) == BACKWARDS
    assert "set `columns` to 2,1" in notices.text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", 'sep=;\r\n"a, b";"c\r\nd"\r\n'),
        ("c.csv", 'en, de\n"a, b", "c\nd"\n'),
        ("c.tsv", '"en"\t"de"\n"a, b"\t"c\nd"\n'),
        ("c.txt", 'en;de\na, b;"c\nd"\n'),
    ],
)
def test_other_ways_to_write_csv(save, read, name, text):
    assert read(save(name, text)) == [("a, b", "c\nd")]


def test_commas_in_the_text_do_not_outvote_semicolons(save, read):
    assert read(save("c.csv", "Yes, sir;Ja, Herr\nNo, sir;Nein, Herr\n"))[1] == ("No, sir", "Nein, Herr")


def test_two_equally_likely_separators_are_refused(save, refusal):
    assert "Add a header" in refusal(save("c.csv", "1,5;1.5\n2,5;2.5\n"))


@pytest.mark.parametrize("rest", ['"open,x\nb,c\n', '"Hi" she said,x\n'])
def test_broken_quoting_is_refused_at_the_line_where_it_starts(save, refusal, rest):
    assert "c.csv, line 4, has a quoted cell" in refusal(save("c.csv", f'en,de\n"a\nb",c\n{rest}'))


def test_csv_in_another_encoding_needs_its_name(save, read, refusal):
    name = save("c.csv", "en;de\ngreen;grün\n".encode("cp1252"))
    assert "c.csv, line 2, is not valid utf-8" in refusal(name)
    assert read(name, encoding="cp1252") == [("green", "grün")]


def test_the_sheet_is_the_one_with_the_header_or_the_one_named(save, read, refusal):
    headed = [("en", "de"), *PAIRS]
    assert read(save("a.xlsx", forms.xlsx({"Notes": [("Read me",)], "Text": headed, "Empty": []}))) == PAIRS
    two = save("b.xlsx", forms.xlsx({"Train": headed, "Test": headed[:2]}))
    assert "sheets: Train, Test" in refusal(two)
    assert read(two, member="test") == PAIRS[:1]
    assert "has no sheet Dev" in refusal(two, member="Dev")


def test_cells_that_are_not_text_read_as_they_show(save, read, notices):
    book = openpyxl.Workbook()
    for row in ("en", "de"), (7, 42), (True, "a_x000D_b"), (datetime.date(2024, 3, 1), 0.1 + 0.2):
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(save("c.xlsx", b""))
    assert read("c.xlsx") == [("007", "42"), ("TRUE", "a\rb"), ("2024-03-01", "0.3")]
    assert "row 4: a cell holds a date" in notices.text


def with_sheet_changed(rows, change):
    with zipfile.ZipFile(io.BytesIO(forms.xlsx({"Sheet": rows}))) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    assert change(parts[sheet]) != parts[sheet]
    return forms.zipped(parts | {sheet: change(parts[sheet])})


def test_a_formula_reads_as_its_result(save, read):
    def computed(sheet):
        return sheet.replace('<c r="B3">', '<c r="B3" t="str">').replace("</f><v></v>", "</f><v>eins</v>")

    book = with_sheet_changed([("en", "de"), ("one", "eins"), ("a", "=B2")], computed)
    assert read(save("c.xlsx", book)) == [("one", "eins"), ("a", "eins")]


def test_a_sheet_that_understates_its_size_is_read_whole(save, read):
    assert read(save("c.xlsx", with_sheet_changed(PAIRS, lambda xml: xml.replace("A1:B3", "A1:A1")))) == PAIRS


def test_a_bad_workbook_is_refused(save, refusal, monkeypatch):
    book = forms.xlsx({"Sheet": PAIRS})
    entities = with_sheet_changed(PAIRS, lambda xml: f'<!DOCTYPE w [<!ENTITY a "b">]>{xml}')
    for content in book[:-30], b"en,de\n", forms.zipped({"a": "b"}), entities:
        assert "not a workbook" in refusal(save("c.xlsx", content))
    assert "Save it as xlsx or CSV" in refusal(save("c.xls", b"old"))
    monkeypatch.setattr(xlsx, "MAX_UNPACKED_BYTES", 1000)
    assert "unpacks to over" in refusal(save("c.xlsx", book))


def test_a_title_above_a_table_without_a_header_is_no_pair(save, read, notices):
    assert read(save("c.tsv", "Our corpus\n\n" + forms.tsv(PAIRS))) == PAIRS
    assert "above line 3" in notices.text


def test_a_single_column_is_not_split_at_its_commas(table, refusal):
    message = refusal(table([("de",), *((german,) for _, german in PAIRS)]))
    assert "one column" in message or "has no tab" in message
