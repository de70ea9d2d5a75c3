"""Data-parallel training over gloo, in real processes. `ranks.py` is their side."""

import os
import subprocess
import sys

import pytest
import torch

from tests.transformer.toys import relative_error, reversals


@pytest.fixture(scope="module")
def ranks(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("ranks")
    reversals(folder / "pairs")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, "-m", "tests.transformer.ranks", str(folder)]
    processes = [
        subprocess.Popen([*command, str(rank)], cwd=pytestconfig.rootpath, env=environment)
        for rank in range(3)
    ]
    try:
        assert [process.wait(timeout=240) for process in processes] == [0, 0, 0]
    finally:
        for process in processes:
            process.kill()
    return [torch.load(folder / f"rank-{rank}") for rank in range(3)]


@pytest.mark.parametrize("workers", [2, 3])
def test_several_workers_have_the_batches_losses_and_gradients_of_one(ranks, workers):
    alone = ranks[0][1]
    assert len(alone["updates"]) == 20
    for step, expected in enumerate(alone["updates"]):
        updates = [rank[workers]["updates"][step] for rank in ranks[:workers]]
        assert sorted(row for update in updates for row in update["rows"]) == sorted(expected["rows"])
        assert updates[0]["loss"] == pytest.approx(expected["loss"], rel=1e-5)
        assert relative_error(updates[0]["gradient"], expected["gradient"]) < 1e-4
        assert all(torch.equal(update["gradient"], updates[0]["gradient"]) for update in updates)
    assert [rank[workers]["dev_loss"] for rank in ranks[:workers]] == pytest.approx(
        [alone["dev_loss"]] * workers
    )


def test_several_workers_train_the_adapters_of_one(ranks):
    assert max(relative_error(rank[3]["adapters"], ranks[0][1]["adapters"]) for rank in ranks) < 1e-4


def test_muon_moves_every_worker_alike_and_as_it_moves_one(ranks):
    assert all(torch.equal(rank[3]["muon"], ranks[0][3]["muon"]) for rank in ranks)
    assert relative_error(ranks[0][3]["muon"], ranks[0][1]["muon"]) < 1e-2


def test_the_gradient_is_exchanged_once_and_starts_before_the_backward_pass_ends(ranks):
    *earlier, decoder, last, rest, totals = ranks[0]["order"]["events"]
    assert len(earlier) >= 2
    assert {*earlier, last} == {"encoder"}
    assert (decoder + rest, totals) == (ranks[0]["order"]["gradient_size"], 4)


@pytest.mark.parametrize(("failure", "words"), [("memory", "out of memory"), ("nan", "not finite")])
def test_a_failure_on_one_rank_stops_all_with_one_message(ranks, failure, words):
    assert f"{words} at step 5" in ranks[0][failure]["message"]
    assert ranks[1][failure]["message"] == ranks[0][failure]["message"]
    assert ranks[0][failure]["checkpoints"] == [4]


def test_all_ranks_stop_when_rank_0_is_asked_and_resume_bit_for_bit(ranks):
    assert [rank["resume"]["stopped"] for rank in ranks[:2]] == [["interrupted", 5]] * 2
    torch.testing.assert_close(*ranks[0]["resume"]["weights"], atol=0, rtol=0)
