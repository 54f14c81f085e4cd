import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from flowjury.learners import NetworkSearch
from flowjury.learners.neural import network_search
from flowjury.learners.neural.architectures import Architecture, Space, edit_distance
from flowjury.learners.neural.edit_sampler import new_study, suggest

QUICK = {"max_depth": 2, "max_width": 32, "epochs": 4, "learning_rate": 0.02, "random_state": 0}


def xor(seed, rows=400):
    points = np.random.default_rng(seed).uniform(-2, 2, (rows, 2))
    return points, (points.prod(axis=1) > 0).astype(int)


@pytest.mark.parametrize(
    ("widths", "activation", "distance"),
    [
        ((64, 16), "relu", 0),
        ((64, 16), "tanh", 1),
        ((128, 8), "relu", 0.5),
        ((16,), "relu", 1),
        ((64, 256, 16), "tanh", 2),
    ],
)
def test_edit_distance(widths, activation, distance):
    first, second = Architecture((64, 16), "relu"), Architecture(widths, activation)
    assert edit_distance(first, second) == edit_distance(second, first) == distance


def test_estimator_checks():
    results = check_estimator(NetworkSearch(trials=1, **QUICK), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_neighbours_are_one_edit_away_and_inside_the_space():
    found = Space(max_depth=2, max_width=20).neighbours(Architecture((8, 16), "relu"))
    expected = ["16 relu", "16-16 relu", "8 relu", "8-16 logistic", "8-16 tanh", "8-8 relu"]
    assert sorted(map(str, found)) == expected


def tried(sampler, space, seed, trials, score):
    study, found = new_study(sampler, space, seed), []
    for _ in range(trials):
        trial = study.ask()
        found.append(suggest(trial, space))
        study.tell(trial, score(found[-1]))
    return found


def test_the_process_closes_in_on_a_hidden_architecture_faster_than_chance():
    def score(architecture):
        return -edit_distance(architecture, Architecture((128, 16, 64), "tanh"))

    def later_scores(sampler):
        runs = [tried(sampler, Space(5, 256), seed, 16, score)[8:] for seed in range(2)]
        return [score(architecture) for run in runs for architecture in run]

    assert np.median(later_scores("edit-distance")) > np.median(later_scores("random")) + 1


def test_a_small_space_is_tried_in_full_and_then_again():
    assert len(set(tried("edit-distance", Space(1, 16), 0, 12, lambda _: 0.5))) == 6


@pytest.mark.parametrize("sampler", ["edit-distance", "tpe", "random"])
def test_the_best_trial_is_fitted_to_all_rows(sampler, capfd):
    search = NetworkSearch(trials=7, sampler=sampler, **QUICK).fit(*xor(0))
    assert search.scores_[search.architecture_] == max(search.scores_.values())
    assert (search.network_.hidden_layer_sizes, search.network_.activation) == search.architecture_
    assert search.network_.t_ == 400 * QUICK["epochs"]
    assert search.score(*xor(1)) > 0.9
    assert capfd.readouterr() == ("", "")


def test_validation_rows_and_their_copies_are_never_learned():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(200, 60)), random.integers(2, size=200)
    search = NetworkSearch(trials=2, **QUICK).fit(np.tile(rows, (4, 1)), np.tile(labels, 4))
    assert max(search.scores_.values()) < 0.7 < 0.9 < search.score(rows, labels)


def test_the_seed_alone_decides_the_network():
    rows, labels = xor(0)

    def weights(seed, threads, step):
        search = NetworkSearch(trials=7, **{**QUICK, "epochs": 1, "random_state": seed})
        with threadpool_limits(threads):
            return search.fit(rows[::step], labels[::step]).network_.coefs_[0].tolist()

    assert weights(1, 1, 1) == weights(1, 2, -1) != weights(2, 1, 1)


@pytest.mark.parametrize(("seconds", "rows_seen"), [(60, 400 * 4), (1, 320 * 1)])
def test_the_time_budget_ends_the_search(seconds, rows_seen, monkeypatch):
    ticks = itertools.count()  # each look at the clock takes a second
    monkeypatch.setattr(network_search, "time", SimpleNamespace(monotonic=ticks.__next__))
    with pytest.warns(UserWarning, match=f"limit of {seconds} s"):
        search = NetworkSearch(trials=1000, seconds=seconds, **QUICK).fit(*xor(0))
    assert next(ticks) <= seconds + 8
    assert search.network_.t_ == rows_seen


@pytest.mark.parametrize("wrong", [{"sampler": "grid"}, {"trials": 0}, {"max_width": 4}])
def test_wrong_options_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        NetworkSearch(**wrong).fit(*xor(0))
