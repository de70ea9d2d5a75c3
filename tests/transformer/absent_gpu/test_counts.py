"""Training and search on fake CUDA tensors, which raise on a device mismatch or a read by the host."""

import pytest

pytest.importorskip("triton")

# What a base step counted with the layers and the loss compiled as the model writes them.
UNFUSED_BYTES = 38.9e9
QUICK = ["base", "plain small, R-Drop"]
SEARCHES = ["search", "search by a rotary ensemble"]
SLOW = [
    "base, R-Drop",
    "small, R-Drop",
    "small, fp32",
    "pre-norm, rotary, all dropouts",
    "decoder-only",
    "plain base",
    "plain base, R-Drop",
    "plain small, fp32",
    "plain pre-norm, rotary, all dropouts",
    "plain decoder-only",
]


@pytest.fixture(scope="module")
def quick(counted):
    return counted(*QUICK, *SEARCHES, "Muon")


@pytest.fixture(scope="module")
def slow(counted):
    return counted(*SLOW)


@pytest.fixture
def step(request):
    return request.getfixturevalue("quick" if request.param in QUICK else "slow")[request.param]


def steps(wanted=lambda name: True):
    cases = [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)]
    return pytest.mark.parametrize(
        "step", [case for name, case in zip(QUICK + SLOW, cases, strict=True) if wanted(name)], indirect=True
    )


def test_a_base_step_moves_a_third_fewer_bytes_outside_its_products(quick):
    base = quick["base"]
    assert base["bytes"] < UNFUSED_BYTES * 2 / 3, base["bytes_by_kernel"]
    # By hand: 18 attentions, each over q, k, v and the output, then those and four gradients.
    activation = 25_024 * 512 * 2
    assert base["bytes_by_kernel"]["_forward"] == pytest.approx(18 * 4 * activation, rel=0.03)
    assert base["bytes_by_kernel"]["_backward"] == pytest.approx(18 * 8 * activation, rel=0.03)
    # The loss reads each logit and writes its odds.
    [loss] = [size for name, size in base["bytes_by_kernel"].items() if "_exp_" in name]
    assert loss == pytest.approx(2 * 25_024 * 37_000 * 2, rel=0.01)


@pytest.mark.slow
def test_r_drop_moves_little_more_than_two_steps_do(quick, slow):
    assert slow["base, R-Drop"]["bytes"] < 2.6 * quick["base"]["bytes"]


@steps(lambda name: not name.startswith("plain"))
def test_what_is_captured_leaves_the_host_out_and_compiles_once(step):
    assert step["on_host"] == []
    assert 3 <= step["compilations"] <= 5  # each kind of layer, the loss, and the embedding for each length
    assert step["recompilations"] == 0


@pytest.mark.parametrize("name", SEARCHES)
def test_a_recorded_step_of_the_search_leaves_the_host_out(quick, name):
    assert quick[name]["launches"] > 100
    assert quick[name]["on_host"] == []


@steps()
def test_the_memory_estimate_covers_the_peak(step):
    assert step["peak_memory"] <= step["estimated_memory"]


@steps(lambda name: not name.startswith("plain"))  # the fused loss holds few logits
def test_the_memory_estimate_wastes_little(step):
    assert step["peak_memory"] > 0.75 * step["estimated_memory"]


def test_muon_leaves_the_host_out(quick):
    assert quick["Muon"]["launches"] and quick["Muon"]["on_host"] == []
