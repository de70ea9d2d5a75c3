"""A model that was trained from scratch as a MarianMTModel or, if it is pre-norm, as a Pegasus model.

Both put all sines before all cosines. So the model's dimensions are reordered, even ones first, in every
weight that reads or writes the residual stream.
"""

import json
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from pipelines.models.export import POSITIONS
from pipelines.models.published import bart_layout
from pipelines.models.published.weight_names import to_theirs
from transformer.config import ModelConfig
from transformer.folder import VOCABULARY_FILE

if TYPE_CHECKING:
    from torch import Tensor

    from transformer.model.transformer import Transformer
    from transformer.text.vocabulary import Vocabulary

# Both classes have these options as the paper does.
_FIXED = ("gated", "norm_type", "bias", "scale_attention", "scale_output", "tied_source", "tied_output")
_WRITERS = ("output", "outer", "norm")  # to the residual stream


def objection(config: ModelConfig) -> str | None:
    classes = "Marian's and Pegasus's classes"
    if config.positions != "sinusoidal" or config.sinusoids == "fairseq":
        scheme = "fairseq's" if config.positions == "sinusoidal" else config.positions
        return f"its positions are {scheme}, and {classes} have only sinusoids as in the paper"
    if not config.heads * config.key_size == config.heads * config.value_size == config.d_model:
        return f"its d_k or d_v is not d_model / heads, which {classes} require"
    if changed := [name for name in _FIXED if getattr(config, name) != getattr(ModelConfig(), name)]:
        return f"it sets model.{changed[0]}, which {classes} lack"
    return None


def write(model: "Transformer", vocabulary: "Vocabulary", ids: dict[str, int], folder: Path) -> None:
    import transformers

    config, shape = model.config, {"attention_heads": model.config.heads, "ffn_dim": model.config.d_ff}
    activation = "gelu_new" if config.activation == "gelu_tanh" else config.activation
    settings = (
        {"vocab_size": len(vocabulary), "d_model": config.d_model, "max_position_embeddings": POSITIONS}
        | {"encoder_layers": config.encoder_layers, "decoder_layers": config.decoder_layers}
        | {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in shape.items()}
        | {"activation_function": activation, "scale_embedding": config.scale_embedding}
        | {"dropout": config.dropout, "forced_eos_token_id": None, **ids}
    )
    kind = transformers.PegasusConfig if config.norm == "pre" else transformers.MarianConfig
    theirs = transformers.AutoModelForSeq2SeqLM.from_config(kind.from_dict(settings))
    weights = _sines_first(model) if config.sinusoids == "interleaved" else model.state_dict()
    theirs.load_state_dict(to_theirs(weights, bart_layout.names(config)), strict=False)  # the rest is tied
    theirs.save_pretrained(folder)

    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        numbered = Path(scratch, "vocab.json")
        numbered.write_text(json.dumps({piece: index for index, piece in enumerate(vocabulary.pieces())}))
        pieces = str(folder / VOCABULARY_FILE)
        tokeniser = transformers.MarianTokenizer(pieces, pieces, str(numbered), model_max_length=POSITIONS)
        tokeniser.save_pretrained(folder)


def _sines_first(model: "Transformer") -> dict[str, "Tensor"]:
    order = [*range(0, model.config.d_model, 2), *range(1, model.config.d_model, 2)]

    def reordered(module: str, weight: "Tensor") -> "Tensor":
        if module.endswith(_WRITERS):
            return weight[order]
        return weight[:, order] if weight.dim() == 2 else weight

    return {name: reordered(name.rpartition(".")[0], x) for name, x in model.state_dict().items()}
