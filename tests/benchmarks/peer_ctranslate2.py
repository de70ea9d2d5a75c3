"""CTranslate2 with the weights of a Dragoman model folder. It runs in an environment of its own.

Reads one JSON request a line, and answers each with the seconds taken and the translations.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import ctranslate2
import numpy as np
import sentencepiece
from safetensors.numpy import load_file


def convert(folder, pieces, destination):
    config = json.loads((folder / "config.json").read_text())["model"]
    weights = load_file(folder / "model.safetensors")
    pre_norm = config["norm"] == "pre"
    spec = ctranslate2.specs.TransformerSpec.from_config(
        (config["encoder_layers"], config["decoder_layers"]), config["heads"], pre_norm=pre_norm
    )

    def linear(target, name):
        target.weight, target.bias = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def norm(target, name):
        target.gamma, target.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(target, name, *projections):
        for part, projection in zip(target.linear, [*projections, "output"], strict=True):
            linear(part, f"{name}.{projection}")
        norm(target.layer_norm, f"{name}_residual.norm")

    angles = np.arange(1024)[:, None] / 10000 ** (np.arange(0, config["d_model"], 2) / config["d_model"])
    positions = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(1024, -1).astype(np.float32)
    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = positions
        if pre_norm:
            norm(stack.layer_norm, f"{side}_norm")
        for index, layer in enumerate(stack.layer):
            name = f"{side}.{index}"
            attention(layer.self_attention, f"{name}.self_attention", "query_key_value")
            if side == "decoder":
                attention(layer.attention, f"{name}.cross_attention", "query", "key_value")
            linear(layer.ffn.linear_0, f"{name}.feed_forward.inner")
            linear(layer.ffn.linear_1, f"{name}.feed_forward.outer")
            norm(layer.ffn.layer_norm, f"{name}.feed_forward_residual.norm")
    for tied in (spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection):
        tied.weight = weights["embedding.weight"]

    vocabulary = [pieces.id_to_piece(index) for index in range(len(pieces))]
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = 1e-6
    spec.validate()
    spec.optimize()
    spec.save(destination)


def translate(translator, pieces, lines, batch_tokens, decode):
    """Batches are cut here, longest first, since the limit of input + 50 can be set only per batch."""
    sources = pieces.encode(lines, out_type=str)
    order = sorted(range(len(sources)), key=lambda row: -len(sources[row]))
    results = []
    while len(results) < len(order):
        longest = len(sources[order[len(results)]])
        rows = order[len(results) : len(results) + max(batch_tokens // (longest + 1), 1)]
        results += translator.translate_batch(
            [sources[row] for row in rows],
            asynchronous=True,
            beam_size=decode["beam"],
            length_penalty=decode["alpha"],
            max_decoding_length=longest + decode["extra_length"],
        )
    best = {row: result.result().hypotheses[0] for row, result in zip(order, results, strict=True)}
    return [pieces.decode(best[row]).strip() for row in range(len(lines))]


def main():
    folder, device, compute_type = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "sentencepiece.model"))
    with tempfile.TemporaryDirectory() as converted:
        convert(folder, pieces, converted)
        for request in map(json.loads, sys.stdin):
            setting = request["setting"]
            translator = ctranslate2.Translator(
                converted,
                device,
                compute_type=compute_type,
                inter_threads=setting["workers"],
                intra_threads=setting["threads"],
            )
            job = setting["batch_tokens"], request["decode"]
            translate(translator, pieces, request["lines"][:100], *job)  # warm-up
            start = time.perf_counter()
            translations = translate(translator, pieces, request["lines"], *job)
            seconds = time.perf_counter() - start
            del translator  # so that its threads rest while the other side is timed
            print(json.dumps([seconds, translations]), flush=True)


if __name__ == "__main__":
    main()
