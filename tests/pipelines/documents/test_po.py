import gettext
import io
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.console.errors import UserError
from pipelines.documents.kinds import open_document
from tests.pipelines.documents.stand_ins import SAVED_AS, Recording, careless, shouting, translated

HEADER = r"""# A comment
msgid ""
msgstr ""
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; "
"plural=(n != 1);\n"

"""
TEMPLATE = r"""#, fuzzy
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

"""
PLURAL = '#, c-format\nmsgid "one café"\nmsgid_plural "%d cafés"\nmsgstr[0] ""\nmsgstr[1] ""\n'
BEFORE = rf"""{HEADER}#: b.py:2 a.py:1
#, python-format
msgctxt "menu"
msgid "open %s"
msgstr ""

msgid   "oddly "
  "wrapped"
msgstr  "sch"
"ön"

#, fuzzy
#~ msgid "old"
#~ msgstr ""

#| msgid "earlier"
msgid "\nsay \"café\"\tnow\n"
msgstr ""
""

#, fuzzy
msgid "marked"
msgstr ""

msgid "half"
msgid_plural "halves"
msgstr[0] "halb"
msgstr[1] ""
"""
AFTER = (
    BEFORE.replace("#, python", "#, fuzzy, python")
    .replace('%s"\nmsgstr ""', '%s"\nmsgstr "OPEN %s"')
    .replace("#|", "#, fuzzy\n#|")
    .replace('msgstr ""\n""', 'msgstr ""\n"\\n"\n"SAY \\"CAFÉ\\"\\tNOW\\n"')
    .replace('"marked"\nmsgstr ""', '"marked"\nmsgstr "MARKED"')
)


def compiled(text):
    """By GNU gettext, which checks fuzzy entries only if it is told to use them."""
    if not shutil.which("msgfmt"):
        pytest.skip("needs msgfmt, of GNU gettext")
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", "-", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode() + text
    return gettext.GNUTranslations(io.BytesIO(done.stdout))


def test_only_empty_entries_change_and_they_are_fuzzy(tmp_path):
    assert translated(tmp_path / "A.PO", BEFORE) == AFTER
    assert translated(tmp_path / "a.po", AFTER, pytest.fail) == AFTER
    assert compiled(AFTER).pgettext("menu", "open %s") == "OPEN %s"


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_comes_back_as_it_was_saved(tmp_path, saved):
    assert translated(tmp_path / "a.po", saved(BEFORE)) == saved(AFTER)


def test_a_declared_charset_stays_and_what_it_cannot_hold_is_left_empty(tmp_path, caplog):
    before, after = (text.replace("UTF-8", "ISO-8859-1").encode("latin-1") for text in (BEFORE, AFTER))
    written = translated(tmp_path / "a.po", before, Recording({"marked": "cœur"}))
    assert written == after.replace(b"MARKED", b"")
    assert "line 30: not translated, as ISO-8859-1 cannot hold it" in caplog.text


@pytest.mark.parametrize("header", [TEMPLATE, ""], ids=["template", "none"])
@pytest.mark.parametrize(
    ("target", "forms", "one"),
    [("de", 2, "ONE CAFÉ"), ("ar", 6, "ONE CAFÉ"), ("ru", 3, "%d CAFÉS"), ("jpn_Jpan", 1, "%d CAFÉS")],
)
def test_a_template_gets_the_plural_forms_of_the_models_language(tmp_path, header, target, forms, one):
    text = translated(tmp_path / "a.pot", header + PLURAL, target=target)
    assert text.count("msgstr[") == forms
    catalogue = compiled(text)
    assert catalogue.info()["language"] == target[:2].replace("jp", "ja")
    assert [catalogue.ngettext("one café", "", n) for n in (1, 2, 21)] == [one, "%d CAFÉS", "%d CAFÉS"]


@pytest.mark.parametrize(
    ("flag", "source", "seen", "answer", "written"),
    [
        ("c-format", "copy %s to %d", "copy %s to %d", "%d gets %s", "COPY %s TO %d"),
        ("c-format", "copy %1$s to %2$d", "copy %1$s to %2$d", "%2$d gets %1$s", "%2$d gets %1$s"),
        ("c-format", "has %<PRIu64> of 5%%", "has <x1/> of 5%%", "5%%: <x1/>", "5%%: %<PRIu64>"),
        ("c-format", "bad literal: %s", "bad literal: %s", "%s", "BAD LITERAL: %s"),
        ("c-format", "%d percent", "%d percent", "zu %d %%", "zu %d %%"),
        ("python-brace-format", "a {b} c", "a {b} c", "c", "A {b} C"),
        ("java-format", "it''s {0}", "it's {0}", "c'est {0}", "c''est {0}"),
        ("sh-format", "see $file now", "see <x1/> now", "<x1/> ansehen", "$file ansehen"),
        ("no-c-format", "100% sure", "100% sure", "100 % sicher", "100 % sicher"),
    ],
)
def test_a_format_string_keeps_what_its_language_needs(tmp_path, flag, source, seen, answer, written):
    model = Recording({seen: answer})
    text = translated(tmp_path / "a.po", f'{HEADER}#, {flag}\nmsgid "{source}"\nmsgstr ""\n', model)
    assert model.seen[0] == seen
    assert text.endswith(f'msgstr "{written}"\n')
    compiled(text)


def test_a_terminals_colours_stay_colours(tmp_path):
    text = translated(tmp_path / "a.po", HEADER + r'msgid "\033[1mbold\033[0m \\033"' + '\nmsgstr ""\n')
    assert compiled(text).gettext("\033[1mbold\033[0m \\033") == "\033[1mBOLD\033[0m \\033"


@pytest.mark.parametrize(
    ("written", "control"), [(r"\a", "\a"), (r"\b", "\b"), (r"\f", "\f"), (r"\v", "\v"), (r"\7", "\a")]
)
def test_an_escaped_control_character_stays_one(tmp_path, written, control):
    text = translated(tmp_path / "a.po", f'{HEADER}msgid "one{written}two"\nmsgstr ""\n')
    assert compiled(text).gettext(f"one{control}two") == f"ONE{control}TWO"


def test_only_the_header_declares_a_charset_wherever_it_is_wrapped(tmp_path):
    entries = 'msgid "Content-Type: a; charset=koi8-r"\nmsgstr "x"\n\nmsgid "café"\nmsgstr ""\n'
    assert translated(tmp_path / "a.po", entries).endswith('msgstr "CAFÉ"\n')
    wrapped = (HEADER.replace("charset=UTF-8", 'charset="\n"ISO-8859-1') + entries).encode("latin-1")
    assert translated(tmp_path / "a.po", wrapped).endswith('msgstr "CAFÉ"\n'.encode("latin-1"))


def test_a_unit_that_cannot_be_made_sound_stays_empty(tmp_path, caplog):
    before = f'{HEADER}#, c-format\nmsgid "%d percent"\nmsgstr ""\n'
    assert translated(tmp_path / "a.po", before, lambda texts: ["%"] * len(texts)) == before
    assert "line 10: not translated" in caplog.text


def test_a_wrapped_sentence_is_translated_whole_and_a_list_by_its_lines(tmp_path):
    source = "this sentence is wrapped by its writer,\nas many of them are.\n  -a   all\n  -b   both\n"
    entry, model = source.replace("\n", "\\n"), Recording()
    text = translated(tmp_path / "a.po", f'{HEADER}msgid "{entry}"\nmsgstr ""\n', model)
    assert model.seen[0] == "this sentence is wrapped by its writer, as many of them are."
    assert "all" in model.seen
    assert compiled(text).gettext(source) == source.upper()


def test_a_rule_is_kept_from_the_model(tmp_path):
    text = translated(
        tmp_path / "a.po", f'{HEADER}msgid "===== total ----"\nmsgstr ""\n', model := Recording()
    )
    assert model.seen == ["total"]
    assert text.endswith('msgstr "===== TOTAL ----"\n')


WORDS = ["the", "file", "café", " ", " ", "  ", ". ", "\\n", "\\t", '\\"', "\\\\", "<b>", "</b>", "'", "|"]
DIRECTIVES = {
    "c-format": ["%s", "%d", "%-5.2f", "%%", "%lu", "%.*s"],
    "python-format": ["%(a)s", "%(b)d", "%(c)-8r", "%%"],
    "python-brace-format": ["{a}", "{b.c}", "{0:>4}", "{{", "}}"],
    "qt-format": ["%1", "%2", "%L3"],
}
ENTRIES = st.sampled_from(list(DIRECTIVES)).flatmap(
    lambda flag: st.tuples(st.just(flag), st.lists(st.sampled_from(WORDS + DIRECTIVES[flag]), min_size=1))
)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(ENTRIES, min_size=5, max_size=20), st.integers())
def test_msgfmt_accepts_the_output_of_any_model(tmp_path_factory, entries, seed):
    path = tmp_path_factory.mktemp("po") / "a.po"
    before = HEADER + "".join(
        f'#, {flag}\nmsgctxt "{place}"\nmsgid "{"".join(words)}"\nmsgstr ""\n\n'
        for place, (flag, words) in enumerate(entries)
    )
    compiled(translated(path, before, careless(seed)))
    copies = compiled(translated(path, before, list))._catalog
    assert len(copies) == len(entries) + 1
    assert all(key.partition("\x04")[2] == text for key, text in copies.items() if key)


@pytest.mark.parametrize(("source", "target", "warnings"), [("en", "de-AT", 0), ("en", "fr", 1)])
def test_another_language_than_the_models_is_questioned(tmp_path, caplog, source, target, warnings):
    (tmp_path / "a.po").write_text(BEFORE, "utf-8")
    open_document(tmp_path / "a.po", target).question((source, target))
    assert (
        caplog.text.count("declares a translation to de, but the model translates from en to fr") == warnings
    )
    assert len(caplog.records) == warnings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Just a line.\n", "line 1, is not valid PO"),
        (f'{HEADER}msgid "a"\n'.encode(), "line 9, is not valid PO"),
        (BEFORE.encode("latin-1"), "line 18, is not valid utf-8"),
        ((HEADER + PLURAL).replace("n != 1", "n + 5").encode(), "faulty Plural-Forms"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        translated(tmp_path / "a.po", content, shouting)
