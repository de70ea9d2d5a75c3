import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from translate.storage import xliff, xliff2

from pipelines.console.errors import UserError
from pipelines.documents.kinds import open_document
from tests.pipelines.documents.stand_ins import SAVED_AS, Recording, careless, translated

REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
REVIEW_2 = 'state="initial" subState="dragoman:needs-review"'


def version_1(units):
    return (
        "<?xml version='1.0'?>\n<!-- é -->\n"
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">\n'
        f'<file original="a" datatype="plaintext" source-language="en" target-language="de"><body>{units}'
        "</body></file></xliff>\n"
    )


def version_2(units, languages='srcLang="en" trgLang="de"'):
    return (
        f'<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" {languages}>\n'
        f'<file id="f">{units}</file></xliff>'
    )


def one_unit(source):
    return version_1(f'<trans-unit id="1"><source>{source}</source></trans-unit>')


def both(marked):
    """Before and after, from a text with ⟦before¦after⟧."""
    return [re.sub("⟦(.*?)¦(.*?)⟧", side, marked, flags=re.DOTALL) for side in (r"\1", r"\2")]


BEFORE, AFTER = both(
    version_1(f"""
  <trans-unit id='1' resname="a>b">
    <source>café &amp; <![CDATA[1 < 2]]></source>⟦¦
    <target {REVIEW}>CAFÉ &amp; 1 &lt; 2</target>⟧
    <alt-trans><source>x</source><target/></alt-trans>
  </trans-unit>
  <trans-unit id="2"><source>done</source><target state='new'>fertig&#x21;</target></trans-unit>
  <trans-unit id="3" approved=⟦"yes"¦"no"⟧><source>b</source><target ⟦state="final" />¦{REVIEW} >B</target>⟧
  </trans-unit>
  <group translate="no">
    <trans-unit id="4"><source>name</source></trans-unit>
    <trans-unit id="5" translate="yes"><source> c </source><target⟦> ¦ {REVIEW}> C ⟧</target></trans-unit>
  </group>
  <trans-unit id="6"><source>a. b.</source>
    <seg-source><mrk mtype="seg" mid="1">a.</mrk> <mrk mtype="seg" mid="2">b.</mrk></seg-source>
    <target⟦¦ {REVIEW}⟧><mrk mtype="seg" mid="1">x.</mrk> <mrk mtype="seg" mid="2"⟦/>¦>B.</mrk>⟧</target>
  </trans-unit>
  <trans-unit id="7"><source>a. b.</source>
    <seg-source><mrk mtype="seg" mid="1">a.</mrk> <mrk mtype="seg" mid="2">b.</mrk></seg-source>⟦¦
    <target {REVIEW}><mrk mtype="seg" mid="1">A.</mrk> <mrk mtype="seg" mid="2">B.</mrk></target>⟧
  </trans-unit>
  <trans-unit id="8"><source>d</source><seg-source/><target⟦/>¦ {REVIEW}>D</target>⟧</trans-unit>
""")
)


def test_only_empty_units_change_and_another_reader_finds_them_for_review(tmp_path):
    assert translated(tmp_path / "a.XLF", BEFORE) == AFTER
    assert translated(tmp_path / "a.xliff", AFTER, pytest.fail) == AFTER
    units = xliff.xlifffile.parsestring(AFTER.encode()).units
    for_review = [unit.target for unit in units if unit.isreview()]
    assert for_review == ["CAFÉ & 1 < 2", "B", "C", "x. B.", "A. B.", "D"]


def test_a_target_of_codes_alone_is_empty_unless_its_source_has_no_more(tmp_path):
    bold, end = '<bpt id="1">&lt;b&gt;</bpt>', '<ept id="1">&lt;/b&gt;</ept>'
    units = f"""
    <trans-unit id="1"><source>{bold}a{end}</source><target⟦¦ {REVIEW}⟧>{bold}⟦¦A⟧{end}</target></trans-unit>
    <trans-unit id="2"><source>{bold}{end}</source><target>{bold}{end}</target></trans-unit>"""
    before, after = both(version_1(units))
    assert translated(tmp_path / "a.xlf", before) == after


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_comes_back_as_it_was_saved(tmp_path, saved):
    assert translated(tmp_path / "a.xlf", saved(BEFORE)) == saved(AFTER)


def test_what_the_declared_encoding_lacks_is_written_as_a_reference(tmp_path):
    content = one_unit("café").replace("'1.0'", "'1.0' encoding='ISO-8859-1'").encode("latin-1")
    assert b">\xe9 &#339;<" in translated(tmp_path / "a.xlf", content, Recording({"café": "é œ"}))


def test_version_2_is_filled_by_segment_and_gets_the_target_language_that_it_needs(tmp_path):
    units = f"""<unit id="1">
      <segment⟦¦ {REVIEW_2}⟧><source xml:space="preserve">a</source>⟦¦<target xml:space="preserve">A</target>⟧
      </segment><ignorable><source> </source></ignorable>
      <segment state="final"><source>b</source><target>x</target></segment>
      <segment ⟦state="translated"¦{REVIEW_2}⟧><source>c</source><target>⟦¦C⟧</target></segment>
    </unit><unit id="2" translate="no"><segment><source>d</source></segment></unit>"""
    before, after = both(version_2(units, 'srcLang="en"⟦¦ trgLang="de"⟧'))
    assert translated(tmp_path / "a.xlf", before) == after
    read = xliff2.Xliff2File.parsestring(after.encode())
    assert [unit.target for unit in read.units if unit.target] == ["A", "x", "C"]


@pytest.mark.parametrize(
    ("source", "answers", "target"),
    [
        (
            'a <g id="1">b</g> <ph id="2">&lt;br/&gt;</ph>',
            {"a <g1>b</g1> <x3/>": "<x3/> <g1>y</g1> x"},
            '<ph id="2">&lt;br/&gt;</ph> <g id="1">y</g> x',
        ),
        ('<g id="1">a b</g>', {"a b": "x"}, '<g id="1">x</g>'),
        (
            'a <bx id="1"/>b<ex id="1"/>',
            {"a <g1>b</g1>": "</g1>y<g1> x", "a": "x", "b": "y"},
            'x <bx id="1"/>y<ex id="1"/>',
        ),
        ('a <mrk mtype="protected">b</mrk>', {"a <x1/>": "<x1/> x"}, '<mrk mtype="protected">b</mrk> x'),
        (
            'a <sm id="1" translate="no"/>b<em startRef="1"/>',
            {"a <x1/>": "x <x1/>"},
            'x <sm id="1" translate="no"/>b<em startRef="1"/>',
        ),
        ("a &lt;b&gt;c&lt;/b&gt;", {"a <b>c</b>": "x <b>y</b>"}, "x &lt;b&gt;y&lt;/b&gt;"),
        ('a and <x id="1"/>', {"a and <x1/>": "x &amp; <x1/>"}, 'x &amp; <x id="1"/>'),
        ("one {{ n }}.|many.", {"one {{ n }}.": "{{ n }} x.", "many.": "y."}, "{{ n }} x.|y."),
        (
            "{n, plural, =0 {none} other {# of {all}}}",
            {"none": "x", "<x1/> of {all}": "<x1/> y {all}"},
            "{n, plural, =0 {x} other {# y {all}}}",
        ),
    ],
)
def test_inline_markup_moves_with_its_words_or_else_stays_in_place(tmp_path, source, answers, target):
    model = Recording(answers)
    assert f"{REVIEW}>{target}</target>" in translated(tmp_path / "a.xlf", one_unit(source), model)
    assert model.seen == list(answers)


@pytest.mark.parametrize("name", ["%{a}", "#{a}", "%#@files@", "%1$#@n@", "%site", "%title", "@name", ":url"])
def test_a_named_placeholder_is_kept_whole_without_a_flag_to_announce_it(tmp_path, name):
    written = translated(tmp_path / "a.xlf", one_unit(f"see {name} now"), lambda texts: ["x"] * len(texts))
    assert f">x {name} x</target>" in written


def test_what_only_resembles_a_placeholder_is_translated(tmp_path):
    source = "100%free, note:this, a@b"
    assert f">{source.upper()}</target>" in translated(tmp_path / "a.xlf", one_unit(source))


LEAVES = st.sampled_from(
    [
        "word",
        " ",
        "é. ",
        "&amp;",
        "&lt;",
        "\n  ",
        "{n}",
        "%s",
        "&#13;",
        '<x id="?"/>',
        '<ph id="?">&lt;a</ph>',
    ]
)
CONTENT = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=5).map("".join) | inner.map('<g id="?">{}</g>'.format)
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(CONTENT, CONTENT, st.integers())
def test_with_any_model_a_target_has_the_elements_of_its_source(tmp_path_factory, first, second, seed):
    path = tmp_path_factory.mktemp("xliff") / "a.xlf"
    before = one_unit(re.sub(r"\?", lambda found: str(found.start()), f"{first} some words {second}"))
    source, target = etree.fromstring(translated(path, before, list).encode()).find(".//{*}trans-unit")
    assert list(target.itertext()) == list(source.itertext())
    after = translated(path, before, careless(seed))
    assert re.sub("<target.*</target>", "", after, flags=re.DOTALL) == before
    source, *targets = etree.fromstring(after.encode()).find(".//{*}trans-unit")
    for target in targets:
        ids = [sorted(each.get("id") for each in side.iterdescendants()) for side in (source, target)]
        assert ids[0] == ids[1]
        assert all(
            len({"".join(x.itertext()).count(code) for x in (source, target)}) == 1 for code in ("{n}", "%s")
        )


def test_a_source_language_that_is_not_the_models_is_questioned(tmp_path, caplog):
    (tmp_path / "a.xlf").write_text(BEFORE, "utf-8")
    open_document(tmp_path / "a.xlf", "de").question(("fr", "de"))
    assert "declares a translation from en to de, but the model translates from fr to de" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not well-formed"),
        (BEFORE[:400], "not well-formed"),
        (one_unit("a&nbsp;b"), r"line 4, is not well-formed XML \(undefined entity"),
        ('<!DOCTYPE xliff SYSTEM "a.dtd"><xliff>&nbsp;</xliff>', "the entity nbsp"),
        ('<!DOCTYPE xliff [<!ENTITY a "b">]><xliff/>', "the entity a"),
        ("<html/>", "not XLIFF"),
        (one_unit("<g>" * 300), "over 200 deep"),
        ("<?xml version='1.0' encoding='nonesuch'?><xliff/>", "nonesuch, which is not known"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        translated(tmp_path / "a.xlf", content)
