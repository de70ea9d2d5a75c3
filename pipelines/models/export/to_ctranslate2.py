"""A model as CTranslate2's TransformerSpec."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipelines.models.export import POSITIONS
from transformer.folder import Settings
from transformer.text.published_vocabulary import PublishedVocabulary

if TYPE_CHECKING:
    from transformer.model.transformer import Transformer
    from transformer.text.vocabulary import Vocabulary

_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "swish": "SWISH"}
_NEVER = -1e4  # a logit


def objection(settings: Settings) -> str | None:
    config = settings.model
    if config.positions == "fraction":
        return "its positions are fraction, and that format takes a fixed table of them"
    if config.key_size != config.value_size:
        return "its d_k and d_v differ, and that format has one size for both"
    return None


def write(
    model: "Transformer", vocabulary: "Vocabulary", settings: Settings, folder: Path, quantize: str | None
) -> None:
    """Marian's pad is a likely piece, which only search keeps out. So its bias is lowered, in `model` too."""
    from ctranslate2.specs import Activation, TransformerDecoderSpec, TransformerEncoderSpec, TransformerSpec

    config, special, pieces = model.config, vocabulary.special, vocabulary.pieces()
    if model.output_bias is not None:
        model.output_bias.data[special.pad] = _NEVER
    options = {
        "num_heads": config.heads,
        "head_dim": config.key_size,
        "pre_norm": config.norm == "pre",
        "activation": Activation[_ACTIVATIONS[config.activation]],
        "relative_attention_bias": config.positions == "relative",
        "ffn_glu": config.gated,
        "rms_norm": config.norm_type == "rms",
    }
    if config.positions == "rotary":
        options |= {"rotary_dim": config.key_size, "rotary_interleave": False}
    encoder = TransformerEncoderSpec(config.encoder_layers, **options)
    spec = TransformerSpec(encoder, TransformerDecoderSpec(config.decoder_layers, **options))
    _Filler(model, quantize).fill(spec)

    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.unk_token, spec.config.eos_token = pieces[special.unknown], pieces[special.end]
    spec.config.bos_token = spec.config.decoder_start_token = pieces[special.start]
    spec.config.add_source_eos = not isinstance(vocabulary, PublishedVocabulary)  # whose tokeniser adds it
    spec.config.layer_norm_epsilon = config.norm_epsilon
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


class _Filler:
    """Puts each of a model's weights in its place in a spec."""

    def __init__(self, model: "Transformer", quantize: str | None) -> None:
        self._model, self._config, self._quantize = model, model.config, quantize
        self._weights = {name: weight.numpy() for name, weight in model.state_dict().items()}

    def fill(self, spec: Any) -> None:
        self._stack(spec.encoder, "encoder")
        self._stack(spec.decoder, "decoder")
        weights, shared = self._weights, self._weights["embedding.weight"]
        self._matrix(spec.encoder.embeddings[0], weights.get("embedding.source_weight", shared))
        self._matrix(spec.decoder.embeddings, shared)
        output = weights.get("embedding.output_weight", shared)
        self._matrix(spec.decoder.projection, output, weights.get("embedding.output_bias"))
        if self._config.scale_output:
            spec.decoder.scale_outputs = self._config.d_model**-0.5

    def _stack(self, stack: Any, side: str) -> None:
        from transformer.decoding.attention_maps import position_table

        config = self._config
        stack.scale_embeddings = config.scale_embedding
        if hasattr(stack, "position_encodings"):  # its own sinusoids are laid out unlike the paper's
            table = position_table(self._model, POSITIONS)
            # Its encoder adds a table even to rotary positions.
            stack.position_encodings.encodings = 0 * table if config.positions == "rotary" else table
        if config.norm == "pre":
            self._norm(stack.layer_norm, f"{side}_norm")
        for index, layer in enumerate(stack.layer):
            name, own = f"{side}.{index}", layer.self_attention
            self._attention(own, f"{name}.self_attention", "query_key_value")
            if config.positions == "relative":
                own.relative_attention_bias = self._weights[f"embedding.positions.{side}_bias.table"]
                own.relative_attention_max_distance = np.int32(config.relative_distance)
            if side == "decoder":
                self._attention(layer.attention, f"{name}.cross_attention", "query", "key_value")
            inner = [layer.ffn.linear_0, layer.ffn.linear_0_noact] if config.gated else [layer.ffn.linear_0]
            self._linear(f"{name}.feed_forward.inner", *inner)
            self._linear(f"{name}.feed_forward.outer", layer.ffn.linear_1)
            self._norm(layer.ffn.layer_norm, f"{name}.feed_forward_residual.norm")

    def _attention(self, target: Any, name: str, *projections: str) -> None:
        for part, projection in zip(target.linear, [*projections, "output"], strict=True):
            self._linear(f"{name}.{projection}", part)
        self._norm(target.layer_norm, f"{name}_residual.norm")
        if not self._config.scale_attention:
            target.queries_scale = 1.0

    def _linear(self, name: str, *targets: Any) -> None:
        """Several targets share its rows."""
        weights = np.split(self._weights[f"{name}.weight"], len(targets))
        biases = np.split(self._weights[f"{name}.bias"], len(targets)) if self._config.bias else []
        for index, target in enumerate(targets):
            self._matrix(target, weights[index], biases[index] if biases else None)

    def _matrix(self, target: Any, weight: np.ndarray, bias: np.ndarray | None = None) -> None:
        target.weight = weight
        if self._quantize:
            target.weight, target.weight_scale = _quantised(weight)
        if bias is not None:
            target.bias = bias

    def _norm(self, target: Any, name: str) -> None:
        target.gamma = self._weights[f"{name}.weight"]
        if self._config.norm_type == "layer":
            target.beta = self._weights.get(f"{name}.bias", np.zeros_like(target.gamma))


def _quantised(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix in int8, and the factor by which each row was scaled.

    A processor without VNNI multiplies two neighbours by inputs of up to 255, and adds the products in
    16 bits. That overflows with CTranslate2's own scaling, so here the sum of each pair fits int8 too.
    """
    pair_sums = np.add.reduceat(matrix, np.arange(0, matrix.shape[1], 2), axis=1)
    largest = np.abs(np.hstack([matrix, pair_sums])).max(axis=1)
    scale = 127 / np.maximum(largest, np.finfo(np.float32).eps)
    return np.rint(matrix * scale[:, None]).astype(np.int8), scale


def log_probs(
    folder: Path, vocabulary: "Vocabulary", sources: list[list[int]], targets: list[list[int]]
) -> list[list[float]]:
    from ctranslate2 import Translator

    pieces = vocabulary.pieces()
    if isinstance(vocabulary, PublishedVocabulary):
        sources = [[*ids, vocabulary.special.end] for ids in sources]
    sides = ([[pieces[index] for index in ids] for ids in side] for side in (sources, targets))
    return [result.log_probs for result in Translator(str(folder)).score_batch(*sides)]
