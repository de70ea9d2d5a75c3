"""Each of the CPU's short cuts against the plain way."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from tests.transformer.toys import CPU, relative_error
from transformer.backends import onednn
from transformer.backends.cpu_attention import GroupedScope
from transformer.backends.cpu_dropout import Dropout, Masks
from transformer.backends.devices import training_dtype
from transformer.backends.fused_loss import fused_loss
from transformer.backends.one_pass_loss import one_pass_loss
from transformer.backends.padded_attention import PaddedScope
from transformer.backends.twins import exchange, twin_of
from transformer.model.attention import scaled_dot_product_attention
from transformer.model.batch import NO_GOLD
from transformer.training.adapters import Adapted
from transformer.training.objectives import FusedRDrop, RDrop


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize(("tokens", "smoothing"), [(1, 0.1), (40, 0.0), (1100, 0.2), (9000, 0.1)])
def test_the_fused_loss_equals_cross_entropy(dtype, tolerance, tokens, smoothing):
    torch.manual_seed(0)
    inputs = [(torch.randn(rows, 16) / 2).to(dtype).requires_grad_() for rows in (tokens + 3, 50)]
    gold = functional.pad(torch.randint(0, 50, (tokens,)), (0, 3), value=NO_GOLD)
    logits = inputs[0].double() @ inputs[1].double().T
    expected = [
        functional.cross_entropy(logits, gold, ignore_index=NO_GOLD, reduction="sum", label_smoothing=share)
        for share in (smoothing, 0.0)
    ]
    found = fused_loss(*inputs, gold, smoothing)
    for ours, plain in zip(
        [*found, *torch.autograd.grad(found[0] / 7, inputs)],
        [*expected, *torch.autograd.grad(expected[0] / 7, inputs)],
        strict=True,
    ):
        assert relative_error(ours, plain) < tolerance


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("tokens", [1, 40, 1099])  # a quarter of the last one's rows is an odd number
def test_the_fused_r_drop_equals_the_plain_one(dtype, tolerance, tokens):
    torch.manual_seed(0)
    shapes = [(tokens + 3, 16), (tokens + 3, 16), (50, 16), (50,)]
    inputs = [(torch.randn(shape) / 2).to(dtype).requires_grad_() for shape in shapes]
    gold = functional.pad(torch.randint(0, 50, (tokens,)), (0, 3), value=NO_GOLD)

    def results(objective, first, second, weight, bias):
        loss, nll = objective(0.1, weight=5)([first, second], weight, gold, bias)
        return loss, nll, *torch.autograd.grad(loss / 7, inputs)

    ours, plain = results(FusedRDrop, *inputs), results(RDrop, *(x.float() for x in inputs))
    assert max(map(relative_error, ours, plain)) < tolerance


@pytest.mark.parametrize("loss", [fused_loss, one_pass_loss])
@pytest.mark.parametrize("frozen", [False, True])
def test_the_fast_losses_take_a_bias_and_a_frozen_layer(loss, frozen):
    torch.manual_seed(0)
    states, weight, bias = torch.randn(603, 16), torch.randn(50, 16) / 2, torch.randn(50)
    inputs = [x.requires_grad_() for x in ([states] if frozen else [states, weight, bias])]
    gold = functional.pad(torch.randint(0, 50, (600,)), (0, 3), value=NO_GOLD)
    logits = functional.linear(states, weight, bias).double()
    expected = functional.cross_entropy(
        logits, gold, ignore_index=NO_GOLD, reduction="sum", label_smoothing=0.1
    )
    found, _ = loss(states, weight, gold, 0.1, bias)
    ours, plain = ([x, *torch.autograd.grad(x / 7, inputs)] for x in (found, expected))
    assert max(map(relative_error, ours, plain)) < 1e-5


@pytest.mark.parametrize("back_end", [PaddedScope, partial(GroupedScope, heads=2, dropout=Masks())])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.integers(1, 9) | st.integers(1, 300)] * 2), min_size=1, max_size=12),
    st.booleans(),
    st.integers(0, 3),
    st.sampled_from([4, 6]),
)
def test_padded_attention_equals_equation_1_on_each_sentence(back_end, lengths, causal, filler, d_v):
    torch.manual_seed(0)
    queries, keys = np.array(lengths).T
    keys = queries if causal else keys
    inputs = [
        torch.randn(side.sum() + filler, 2, size, requires_grad=True)
        for side, size in ((queries, 4), (keys, 4), (keys, d_v))
    ]
    sentences = [
        x.transpose(0, 1).split([*side, filler], dim=1)[:-1]
        for x, side in zip(inputs, (queries, keys, keys), strict=True)
    ]
    outputs = []
    for q, k, v in zip(*sentences, strict=True):
        mask = torch.full((q.size(1), k.size(1)), -torch.inf if causal else 0.0).triu(1)
        outputs.append(scaled_dot_product_attention(q, k, v, mask).transpose(0, 1))
    expected = torch.cat([*outputs, torch.zeros(filler, 2, d_v)])

    found = back_end(queries, keys, CPU, causal).attend(*inputs, 0.0)

    gradient = torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, inputs, gradient), torch.autograd.grad(expected, inputs, gradient)
    )


def test_attention_drops_the_same_weights_forward_and_backward():
    torch.manual_seed(0)
    scope = GroupedScope(np.array([50]), np.array([40]), CPU, False, heads=2, dropout=Masks())
    q, k = (torch.randn(tokens, 2, 16, requires_grad=True) for tokens in (50, 40))
    v = torch.eye(40)[:, None].repeat(1, 2, 1).requires_grad_()  # so that the output is the weights
    found = scope.attend(q, k, v, 0.25)
    weights = (torch.einsum("qhd,khd->qhk", q, k) / 4).softmax(dim=2) * (found != 0) / 0.75
    expected, gradient = torch.einsum("qhk,khd->qhd", weights, v), torch.randn_like(found)

    assert (found != 0).float().mean().item() == pytest.approx(0.75, abs=0.03)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, (q, k, v), gradient), torch.autograd.grad(expected, (q, k, v), gradient)
    )


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 8, 8), (33, 8, 20), (33, 20, 8)])
def test_onednn_products_equal_the_plain_ones(monkeypatch, rows, inputs, outputs):
    monkeypatch.setattr(onednn, "_on_amd_with_avx512", lambda: True)
    plain, x = torch.nn.Linear(inputs, outputs), torch.randn(rows, inputs, requires_grad=True)
    tensors, gradient = [x, *plain.parameters()], torch.randn(rows, outputs)
    found, expected = onednn.Linear(plain)(x), plain(x)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, tensors, gradient), torch.autograd.grad(expected, tensors, gradient)
    )


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
def test_onednn_takes_an_adapted_layer_without_a_bias(monkeypatch):
    monkeypatch.setattr(onednn, "_on_amd_with_avx512", lambda: True)
    plain, x = Adapted(torch.nn.Linear(8, 20, bias=False).requires_grad_(False), 2), torch.randn(33, 8)
    torch.nn.init.normal_(plain.up, std=0.01)
    exchange(fast := twin_of(plain), torch.nn.Linear, onednn.Linear)
    tensors = [x.requires_grad_(), plain.up, plain.down]
    found, expected = (
        torch.autograd.grad(layer(x).relu_().square().mean(), tensors) for layer in (fast, plain)
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_is_unbiased_independent_and_seeded(rate):
    x = torch.ones(1001, 501, requires_grad=True)
    masks = Masks()
    dropout = Dropout(rate, masks)
    masks.seed(1)
    first, second = dropout(x), dropout(x)
    masks.seed(1)
    assert torch.equal(dropout(x), first)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-4)
    dropped = (first == 0).float()
    assert dropped.mean() == pytest.approx(rate, abs=0.003)
    assert (dropped[:, 1:] * dropped[:, :-1]).mean() == pytest.approx(rate**2, abs=0.003)
    assert (dropped * (second == 0)).mean() == pytest.approx(rate**2, abs=0.003)


@pytest.mark.parametrize(("capability", "dtype"), [((7, 5), torch.float32), ((8, 0), torch.bfloat16)])
def test_a_card_without_bf16_trains_in_fp32(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert training_dtype("auto", torch.device("cuda")) == dtype
