"""Exports, loaded as the docs say by the libraries that they are for."""

import ctranslate2
import numpy as np
import pytest
import sentencepiece
import transformers

from pipelines.console.errors import UserError
from pipelines.models.export import export_model, to_ctranslate2
from tests.project import synthetic_lines
from tests.transformer.model_folders import STORED, TRANSLATOR, untrained
from tests.transformer.toys import OTHER_OPTIONS, T5_OPTIONS
from transformer import Translator
from transformer.folder import read_settings
from transformer.text.vocabulary import Vocabulary
from transformer.trained import read_model

LINES = synthetic_lines("test", "en")[:40]


def by_ctranslate2(folder, lines):
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "sentencepiece.model"))
    found = ctranslate2.Translator(str(folder)).translate_batch(
        pieces.encode(lines, out_type=str), beam_size=1
    )
    return [pieces.decode(each.hypotheses[0]) for each in found]


def test_ctranslate2_translates_as_we_do_and_nearly_so_in_int8(project):
    for name, options in {"plain": [], "small": ["--quantize", "int8"]}.items():
        done = project.dragoman("export", TRANSLATOR, "--format", "ctranslate2", "-o", name, *options)
        assert done.status == 0, done.stderr
    ours, plain, small = (
        Translator.load(TRANSLATOR).translate(LINES, beam=1),
        *map(project.folder.joinpath, ["plain", "small"]),
    )
    assert by_ctranslate2(plain, LINES) == ours
    assert sum(a == b for a, b in zip(by_ctranslate2(small, LINES), ours, strict=True)) >= 36
    assert (small / "model.bin").stat().st_size < (plain / "model.bin").stat().st_size


def test_int8_weights_cannot_overflow_on_a_processor_without_vnni():
    matrix = np.random.default_rng(0).normal(size=(200, 31)).astype(np.float32)
    matrix[3] = 0
    whole, scale = to_ctranslate2._quantised(matrix)
    pairs = whole[:, :30].astype(int).reshape(-1, 2)
    assert np.abs(pairs @ [[255, 0, 255], [0, 255, 255]]).max() <= np.iinfo(np.int16).max
    np.testing.assert_allclose(whole / scale[:, None], matrix, atol=np.abs(matrix).max() / 127)


@pytest.mark.parametrize(
    "changes",
    [
        {"norm": "post"},
        {"norm": "pre", "positions": "learned", "max_positions": 9},
        {"d_k": 4, "d_v": 4, "activation": "swish", "relative_distance": 20, **T5_OPTIONS},
        {"norm": "pre", "positions": "rotary"},
        OTHER_OPTIONS,
    ],
)
def test_ctranslate2_takes_either_norm_any_fixed_table_and_the_later_options(tmp_path, changes):
    model = untrained(tmp_path / "model", encoder_layers=2, decoder_layers=2, **changes)
    assert export_model(model, "ctranslate2", tmp_path / "new" / "export", None) < 1e-4


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"norm": "post"}, "marian"),
        ({"norm": "pre", "output_bias": True}, "pegasus"),
        (
            {"norm": "pre", "sinusoids": "halves", "activation": "gelu_tanh", "scale_embedding": False},
            "pegasus",
        ),
    ],
)
def test_transformers_takes_either_norm(tmp_path, changes, kind):
    model = untrained(tmp_path / "model", decoder_layers=2, norm_epsilon=1e-5, **changes)
    assert export_model(model, "huggingface", tmp_path / "export", None) < 1e-4
    assert transformers.AutoConfig.from_pretrained(tmp_path / "export").model_type == kind


def test_transformers_translates_as_we_do(tmp_path):
    export_model(TRANSLATOR, "huggingface", export := tmp_path / "b", None)
    assert (export / "sentencepiece.model").read_bytes() == (TRANSLATOR / "sentencepiece.model").read_bytes()
    tokeniser = transformers.AutoTokenizer.from_pretrained(export)
    marian = transformers.AutoModelForSeq2SeqLM.from_pretrained(export)
    ids = marian.generate(**tokeniser(LINES, return_tensors="pt", padding=True), num_beams=1)
    assert tokeniser.batch_decode(ids, skip_special_tokens=True) == Translator.load(TRANSLATOR).translate(
        LINES, beam=1
    )


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("huggingface", {"gated": True}, r"it sets model.gated.*\. Use ctranslate2\.$"),
        ("huggingface", {"d_k": 4, "d_v": 4}, "d_k or d_v"),
        ("huggingface", {"positions": "rotary", "d_k": 4}, r"as in the paper\.$"),
        ("huggingface", {"norm": "post", "positions": "learned"}, "only sinusoids"),
        ("ctranslate2", {"positions": "fraction"}, "are fraction"),
        ("ctranslate2", {"position_mode": "concat"}, "concatenates"),
        ("ctranslate2", {"d_k": 4}, "d_k and d_v differ"),
    ],
)
def test_a_model_that_the_format_cannot_express_is_refused(tmp_path, name, changes, reason):
    with pytest.raises(UserError, match=reason):
        export_model(untrained(tmp_path / "model", **changes), name, tmp_path / "export", None)
    assert not (tmp_path / "export").exists()


@pytest.mark.parametrize("name", ["ctranslate2", "huggingface"])
def test_an_export_cuts_digits_and_reserved_symbols_as_we_do(tmp_path, name):
    vocabulary = Vocabulary.learn(
        [f"{line} 4711" for line in LINES], 400, whole=["<b>", "{x}"], split_digits=True
    )
    vocabulary.save(tmp_path / "pieces")
    export_model(
        untrained(tmp_path / "model", tmp_path / "pieces"), name, export := tmp_path / "export", None
    )
    line = "<b>The {x} 4711{x}"
    [ours] = vocabulary.encode([line])
    if name == "huggingface":
        tokeniser = transformers.AutoTokenizer.from_pretrained(export)
        assert tokeniser(line, add_special_tokens=False).input_ids == ours
        assert tokeniser.decode(ours, skip_special_tokens=True) == line
    else:
        assert sentencepiece.SentencePieceProcessor(str(export / "sentencepiece.model")).encode(line) == ours


def test_a_parser_is_refused_and_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "mine").write_text("precious")
    with pytest.raises(UserError, match="it is for parsing"):
        export_model(STORED / "parser-format-1", "ctranslate2", tmp_path / "export", None)
    with pytest.raises(UserError, match="not an empty folder"):
        export_model(TRANSLATOR, "ctranslate2", tmp_path, None)
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_an_export_that_predicts_otherwise_is_not_kept(tmp_path, monkeypatch):
    def write_wrongly(model, *rest, write=to_ctranslate2.write):
        write(read_model(other, read_settings(other))[0], *rest)

    other = untrained(tmp_path / "other")
    monkeypatch.setattr(to_ctranslate2, "write", write_wrongly)
    with pytest.raises(UserError, match="not kept"):
        export_model(TRANSLATOR, "ctranslate2", tmp_path / "exports" / "export", None)
    assert not any((tmp_path / "exports").iterdir())
