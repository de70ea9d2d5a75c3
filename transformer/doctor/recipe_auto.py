"""What the recipe `auto` trains with, beyond the paper: rotary positions in a pre-norm model, and Muon."""

import math
from dataclasses import replace

import torch

from transformer.doctor.case import Case, distance, first_rows
from transformer.doctor.findings import Fault
from transformer.doctor.gradients import gradients
from transformer.training.muon import SIZE_OF_ADAMS, orthogonalised

_TOKENS, _RATE = 1024, 0.01
_MOST_ERROR = {torch.float32: 0.01, torch.bfloat16: 0.3}  # bf16's rounding grows in the weak directions


def recipe_auto(case: Case) -> str:
    model = replace(case.job.model, norm="pre", positions="rotary", encoder_layers=1, decoder_layers=1)
    case = case.with_job(model=model, batch_tokens=min(case.job.batch_tokens, _TOKENS))
    return f"rotary positions, {gradients(case)}; Muon's step is within {_muons_error(case):.1e} of fp64's"


def _muons_error(case: Case) -> float:
    """Of the worst matrix, in a first step, which has no momentum to follow."""
    trainer = case.trainer(optimiser="muon", compile=False)
    buffers, bound = trainer.buffers, _MOST_ERROR[trainer.model.dtype]
    before = buffers.weights.clone()
    trainer.step(1, first_rows(trainer), _RATE).read()
    steps, found = buffers.by_name((before - buffers.weights).cpu()), buffers.by_name(buffers.gradient.cpu())
    errors = []
    for name, step in steps.items():
        if step.dim() == 2 and not name.startswith("embedding."):
            size = _RATE * SIZE_OF_ADAMS * math.sqrt(max(step.shape))
            errors.append(distance(step.double(), size * orthogonalised(found[name][None].double())[0]))
            if not errors[-1] <= bound:
                raise Fault(
                    f"Muon's step is off by {errors[-1]:.0%} in {name}, where {bound:.0%} is allowed."
                )
    return max(errors)
