"""Keys that say `auto`, and the rules that choose them."""

import random
from dataclasses import replace

import pytest

from pipelines import UserError
from pipelines.recipes import auto_rules, load_recipe
from pipelines.recipes.auto_rules import Tokens
from pipelines.recipes.choices import OF_TRAINING, filled_in, in_keys, wanted
from pipelines.stages.plan.fitting import Fitting
from pipelines.stages.plan.timing import Timing
from pipelines.stages.train.stage import Train

MULTI30K = Tokens(490_000, 520_000, 4_000)
GIVEN = [
    *("model.d_model=100", "model.heads=6", "model.dropout=0", "model.encoder_layers=1"),
    *("train.steps=7", "train.epochs=3", "train.batch_tokens=300", "train.warmup=5", "average.last=4"),
    *("model.positions=sinusoidal", "train.optimiser=adam", "train.learning_rate=0.001", "train.rdrop=2"),
]


def auto(*overrides):
    return load_recipe("auto", overrides, runnable=False)


def chosen(corpus, *overrides):
    recipe = auto(*overrides)
    return filled_in(recipe, Fitting(recipe, corpus).to_the_corpus())


@pytest.mark.parametrize("seed", range(30))
def test_the_printed_choices_load_as_the_recipe_that_trains_and_the_users_keys_hold(seed):
    draw = random.Random(seed)
    target = int(10 ** draw.uniform(1, 9.5))
    corpus, given = (
        Tokens(int(target * draw.uniform(0.5, 2)), target, draw.randint(300, 32_000)),
        draw.choice(GIVEN),
    )
    written = auto(given)
    choices = wanted(written, Fitting(written, corpus).to_the_corpus())
    assert given.partition("=")[0] not in choices
    filled = filled_in(written, choices)
    assert filled == auto(given, *in_keys(choices).split()[1:])
    assert filled.open_keys.isdisjoint(OF_TRAINING)
    assert "auto" not in (Train.settings(filled) | {"train.precision": None}).values()


def test_more_text_never_gives_a_smaller_model_vocabulary_or_dev_set():
    sizes = [int(10 ** (power / 4)) for power in range(12, 38)]
    corpora = [Tokens(size, size, 8_000) for size in sizes]
    one_pass = {"train.rdrop": 0}
    for figures in (
        [auto_rules.flops_per_token(corpus, auto_rules.training(corpus, one_pass)) for corpus in corpora],
        [auto_rules.vocabulary_size(size, 100, None, on_gpus=False) for size in sizes],
        [auto_rules.holdout(size) for size in sizes],
    ):
        assert figures == sorted(figures) and figures[0] < figures[-1]


def test_the_rules_come_back_to_a_recipe_that_was_tuned_on_multi30k():
    tuned = load_recipe("multi30k-quick")
    epochs = round(tuned.train.steps * tuned.train.batch_tokens / MULTI30K.target)
    ours = chosen(MULTI30K, f"train.epochs={epochs}", "model.d_model=128").train
    for key in ("batch_tokens", "learning_rate", "weight_decay"):
        assert getattr(ours, key) == pytest.approx(getattr(tuned.train, key), rel=0.15)
    assert replace(chosen(MULTI30K, "train.epochs=3").model, positions="sinusoidal") == tuned.model


def test_faster_workers_get_a_larger_model_for_the_same_minutes():
    fitting = Fitting(auto("train.minutes=10"), Tokens(10**8, 10**8, 8_000))
    first = fitting.first_guess()
    slow, fast = (fitting.better_guess(first, Timing(1, 1, 0, step, 0, 0)) for step in (1, 0.001))
    assert slow["model.d_model"] < fast["model.d_model"]

    timing = Timing(1, 1, start=20, step=0.1, validation=3, checkpoint=1)
    config = filled_in(fitting.recipe, fitting.to_the_time(fast, timing)).train
    assert (config.steps, config.minutes) == (pytest.approx((600 - 20 - 10 * 4) / 0.1, abs=1), None)
    assert config.warmup < config.checkpoint_every * 2 < config.steps


def test_a_slow_validation_takes_about_a_tenth_of_the_time():
    fitting = Fitting(auto("train.minutes=3"), MULTI30K)
    timing = Timing(1, 1, start=15, step=0.1, validation=9, checkpoint=1)
    config = filled_in(fitting.recipe, fitting.to_the_time(fitting.first_guess(), timing)).train
    assert (config.checkpoint_every, config.steps) == (900, pytest.approx((180 - 15 - 2 * 10) / 0.1, abs=1))


@pytest.mark.parametrize("every", [7, 100, 800])
def test_every_checkpoint_falls_on_one_of_the_users_validations(every):
    assert chosen(MULTI30K, f"train.validate_every={every}").train.checkpoint_every % every == 0


def test_the_cost_of_a_token_is_that_of_the_real_model():
    from transformer.backends.hardware import flops_per_token
    from transformer.model.transformer import Transformer

    corpus = Tokens(3_000, 2_000, 500)
    recipe = chosen(corpus, "train.rdrop=0")
    source, target = flops_per_token(Transformer(recipe.model, corpus.pieces))
    assert auto_rules.flops_per_token(corpus, recipe.settings("model", "train")) == 1.5 * source + target


def test_a_large_alphabet_always_fits_the_vocabulary():
    from transformer.text.vocabulary import Vocabulary

    lines = ["".join(map(chr, range(first, first + 10))) for first in range(0x4E00, 0x4E00 + 3_000, 10)]
    size = auto_rules.vocabulary_size(9_000, 3_000, 0.01, on_gpus=False)
    assert 3_000 < len(Vocabulary.learn(lines, size)) <= size


@pytest.mark.parametrize(
    "key", ["train.learning_rate=0.003", "train.batch_tokens=512", "train.optimiser=adam"]
)
def test_the_decay_of_a_whole_run_is_the_same_whatever_the_rate_and_the_batch(key):
    usual, other = (chosen(MULTI30K, "train.epochs=8", *keys).train for keys in ([], [key]))
    assert other.weight_decay != usual.weight_decay
    assert other.learning_rate * other.weight_decay / other.batch_tokens == pytest.approx(
        usual.learning_rate * usual.weight_decay / usual.batch_tokens, rel=0.05
    )


def test_a_run_of_a_few_steps_keeps_its_weights():
    config = chosen(MULTI30K, "train.steps=3").train
    assert config.learning_rate * config.weight_decay < 0.025


def test_the_users_rdrop_halves_what_the_time_allows():
    plain = auto_rules.training(MULTI30K, {}, flops=2e14)
    doubled = auto_rules.training(MULTI30K, {"train.rdrop": 2.0}, flops=4e14)
    assert doubled == plain | {"train.rdrop": 2.0}


@pytest.mark.parametrize(
    ("keys", "rdrop"),
    [
        (["train.epochs=59"], 0),
        (["train.epochs=60"], 5),
        (["train.epochs=60", "model.dropout=0"], 0),
        (["train.epochs=60", "train.rdrop=0"], 0),
    ],
)
def test_rdrop_is_for_many_epochs_with_dropout(keys, rdrop):
    assert chosen(MULTI30K, *keys).train.rdrop == rdrop


@pytest.mark.parametrize(("allowed", "rdrop", "epochs"), [(119, 0, 119), (122, 5, 61)])
def test_rdrop_takes_its_second_pass_out_of_the_time(allowed, rdrop, epochs):
    cost = auto_rules.flops_per_token(MULTI30K, auto_rules.training(MULTI30K, {"train.epochs": 30}))
    keys = auto_rules.training(MULTI30K, {}, flops=allowed * MULTI30K.target * cost)
    assert keys["train.rdrop"] == rdrop
    assert round(keys["train.steps"] * keys["train.batch_tokens"] / MULTI30K.target) == epochs


def test_the_best_checkpoints_are_averaged_from_300_epochs():
    assert [chosen(MULTI30K, f"train.epochs={epochs}").average.best for epochs in (299, 300)] == [None, 3]


def test_average_last_is_not_overruled():
    assert chosen(MULTI30K, "train.epochs=400", "average.last=4").average.best is None


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.init_from=parent", "extend `finetune`"),
        ("data.task=parsing", "is for translation"),
        ("train.seed=auto", "train.seed is 'auto'"),
    ],
)
def test_what_the_rules_do_not_cover_is_refused(override, message):
    with pytest.raises(UserError, match=message):
        auto(override)
