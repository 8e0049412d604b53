import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from edge_osr import OpenSetClassifier
from edge_osr.bundle.contents import LESSON, RECORDED, Recipe, Samples
from edge_osr.layout import Block
from edge_osr.training.calibration.folds import training_and_held_out
from edge_osr.training.calibration.tail_fit import fit_tail, rate_interval
from edge_osr.training.fitting import Task
from edge_osr.training.methods import fit_method
from edge_osr.training.methods.kernel_ridge import fit_classes
from edge_osr.training.methods.whitening import fit_whitening
from tests.synthetic import blobs


@pytest.mark.parametrize("own_part", [0, 1])
def test_naming_and_each_classes_variance_are_scikit_learns_gaussian_processes(own_part):
    """A part off the axes, which no other point shares, is an axis of its own for scikit-learn."""
    points, labels = blobs(0, (60, 60, 60))
    queries, _ = blobs(1, (5, 5, 5, 5))
    off = own_part * np.random.default_rng(0).uniform(0.5, 3, 200).astype(np.float32)
    ours, theirs = (np.column_stack([np.vstack([points, queries]), more]) for more in (off, np.diag(off)))
    naming, classes = fit_classes(ours[:180], labels, np.zeros(180, bool), whitened=True)
    process = GaussianProcessRegressor(RBF(np.sqrt(naming.squared_width / 2), "fixed"), alpha=0.1)
    expected = process.fit(theirs[:180], np.eye(3)[labels]).predict(theirs[180:])
    assert naming.outputs(ours[180:])[0] == pytest.approx(expected, abs=2e-3)
    without_first = process.fit(theirs[1:180], np.eye(3)[labels[1:]]).predict(theirs[:1])
    assert classes[0].places[:1] + classes[0].middle == pytest.approx(without_first, abs=5e-3)
    _, spread = process.fit(theirs[60:120], np.zeros(60)).predict(theirs[180:], return_std=True)
    assert 1 - np.exp(classes[1].explaining.log_energy(ours[180:])) == pytest.approx(spread**2, abs=2e-3)


def test_a_change_is_found_under_the_far_larger_ways_in_which_every_class_varies():
    def frames(seed, classes):
        vectors, labels = blobs(seed, (100,) * classes, 300)
        light = np.random.default_rng(seed).standard_normal((len(labels), 3)) @ shared
        return vectors + 5 * light, labels

    shared = np.random.default_rng(9).standard_normal((3, 300))
    model = OpenSetClassifier(alpha=0.05).fit(*frames(0, 4))
    vectors, labels = frames(1, 5)
    assert np.mean(model.predict(vectors[labels < 4]) == labels[labels < 4]) > 0.9
    assert np.mean(model.predict(vectors[labels == 4]) == -1) > 0.5


def test_more_classes_than_the_main_axes_can_tell_apart_are_still_named():
    (vectors, labels), rows = blobs(0, (20,) * 60, 1500), np.arange(1200)
    samples = Samples(vectors, labels, rows % 2, rows, 0 * rows)
    scorer = fit_method(Task(samples, Recipe(), (Block(1500, by_direction=True),))).scorer
    new, truth = blobs(1, (5,) * 60, 1500)
    assert np.mean(scorer.score(new)[1] == truth) > 0.9


def test_the_final_fit_flags_as_many_as_asked_though_calibration_had_less_data():
    new, _ = blobs(99, (500,) * 4, 100)
    models = [OpenSetClassifier(alpha=0.05).fit(*blobs(seed, (200,) * 4, 100)) for seed in range(3)]
    assert 0.035 < np.mean([model.predict(new) == -1 for model in models]) < 0.06


@pytest.mark.parametrize("count", [15, 200])
def test_wide_vectors_that_only_repeat_are_named(count):
    known, other = np.eye(600)[:2], np.eye(600)[2:3]
    model = OpenSetClassifier().fit(known.repeat(count, axis=0), np.repeat([0, 1], count))
    assert model.predict(np.vstack([known, other])).tolist() == [0, 1, -1]


def people(seed, count):
    """Each person's frames are near copies of each other."""
    centres, labels = blobs(seed, (count, count))
    noise = 0.1 * np.random.default_rng(seed).standard_normal((20 * len(labels), 6))
    return centres.repeat(20, axis=0) + noise, labels.repeat(20), np.arange(len(labels)).repeat(20)


def test_a_varied_class_of_three_people_is_not_held_to_the_limit_of_the_others():
    def frames(seed, counts):
        vectors, labels = blobs(seed, [60 * count for count in counts], spreads=[0.3, 0.3, 1.5])
        return vectors, labels, np.arange(len(labels)) // 60

    vectors, labels, _ = frames(1, (0, 0, 20))
    model = OpenSetClassifier(alpha=0.05).fit(*frames(0, (20, 20, 3)))
    assert np.mean(model.predict(vectors) == labels) > 1 - 3 * 0.05


def test_alpha_nearly_holds_with_five_frames_of_each_class():
    new, _ = blobs(99, (100,) * 12, 12)
    models = [OpenSetClassifier(alpha=0.01).fit(*blobs(seed, (5,) * 12, 12)) for seed in range(8)]
    assert np.mean([model.predict(new) == -1 for model in models]) < 0.02


def test_a_class_of_two_groups_does_not_raise_the_false_alarms():
    def model(seed):
        vectors, labels = blobs(seed, (600, 600, 60), 40)
        return OpenSetClassifier(alpha=0.02).fit(vectors, labels, np.arange(1260) // 30)

    new, _ = blobs(99, (1000, 1000, 100), 40)
    assert np.mean([model(seed).predict(new) == -1 for seed in range(5)]) < 0.024


def test_one_very_loud_lesson_leaves_the_other_axes():
    points, labels = blobs(0, (300, 300), 400)
    loud = np.vstack([points, 1000 * blobs(1, (3,), 400)[0]])
    axes = fit_whitening(loud, np.r_[labels, 2, 2, 2], points, labels, False).axes
    assert axes.shape[1] >= 256
    assert axes.T @ axes == pytest.approx(np.eye(axes.shape[1]), abs=1e-3)


def test_a_lesson_far_beyond_everything_does_not_blunt_the_rest():
    vectors, labels = blobs(0, (200, 200))
    samples = Samples(vectors, labels, np.arange(400), np.arange(400), np.full(400, RECORDED))
    loud = Samples(30_000 * blobs(1, (7,))[0], *np.full((3, 7), 2), np.full(7, LESSON))
    fitted = fit_method(Task(samples.followed_by(loud), Recipe()))
    new, _ = blobs(2, (0, 0, 0, 200))
    assert np.mean(fitted.tail.p_value(fitted.scorer.score(new)[0]) < 0.01) > 0.9


def test_alpha_holds_on_new_groups_where_leave_one_out_would_not():
    vectors, labels, _ = people(0, 30)
    new = people(1, 300)[0]
    # Sixty groups measure 5% only roughly, and the promise is for the average.
    models = [OpenSetClassifier(alpha=0.05).fit(*people(seed, 30)) for seed in range(2, 8)]
    assert np.mean([model.predict(new[::10]) == -1 for model in models]) < 0.06
    assert np.mean(OpenSetClassifier("k-osnn", alpha=0.05).fit(vectors, labels).predict(new) == -1) > 0.5


@pytest.mark.parametrize(
    ("sizes", "spreads"), [((300,) * 4, [0.3, 0.3, 0.3, 1.5]), ((400, 400, 400, 25), None)]
)
def test_a_varied_or_rare_class_does_not_bear_the_false_alarms(sizes, spreads):
    def rates_by_class(seed):
        model = OpenSetClassifier(alpha=0.05).fit(*blobs(seed, sizes, spreads=spreads))
        vectors, labels = blobs(seed + 1, (1000,) * 4, spreads=spreads)
        return np.bincount(labels, model.predict(vectors) == -1) / 1000

    rates = np.mean([rates_by_class(seed) for seed in range(0, 8, 2)], axis=0)
    assert rates[3] < 2.5 * min(0.05, np.average(rates, weights=sizes))


def test_a_few_wrong_labels_do_little_harm():
    vectors, labels = blobs(0, (300, 300, 300))
    labels[::20] = (labels[::20] + 1) % 3
    model = OpenSetClassifier(alpha=0.05).fit(vectors, labels)
    new, truth = blobs(1, (500,) * 4)
    assert np.mean(model.predict(new[truth < 3]) == truth[truth < 3]) > 0.92
    assert np.mean(model.predict(new[truth == 3]) == -1) > 0.95


@pytest.mark.parametrize("dimensions", [2, 6, 200])
@pytest.mark.parametrize("classes", [1, 2])
def test_the_score_keeps_rising_far_from_all_that_is_known(dimensions, classes):
    model = OpenSetClassifier().fit(*blobs(0, (150,) * classes, dimensions))
    far = np.outer([30, 300, 3000], np.eye(dimensions)[0])
    assert np.all(np.diff(model.novelty(far)) > 0)
    assert np.all(model.predict(far) == -1)


def test_columns_in_different_units_all_count():
    units = np.array([1, 1e-3, 1e-3, 1e4, 1e-3, 1])
    vectors, labels = blobs(0)
    model = OpenSetClassifier().fit(vectors * units, labels)
    assert model.predict(8 * np.eye(6)[[1, 2, 4]] * units).tolist() == [1, 2, -1]


def test_thin_data_errs_towards_fewer_alarms():
    random = np.random.default_rng(0)
    new = random.standard_normal(20_000)
    rates = [
        np.mean(fit_tail(scores, np.arange(40), 0.01)[0].p_value(new) < 0.01)
        for scores in random.standard_normal((50, 40))
    ]
    assert np.mean(rates) < 0.01


def test_the_interval_widens_when_alarms_come_in_groups():
    flagged = np.arange(1000) < 50
    spread_out, clustered = (
        rate_interval(flagged, np.arange(1000)),
        rate_interval(flagged, np.arange(1000) // 50),
    )
    assert spread_out == pytest.approx([0.038, 0.065], abs=0.001)
    assert clustered[1] > 0.2


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 11)), min_size=60, max_size=90))
def test_a_held_out_group_or_its_overlapping_windows_are_never_trained_on(rows):
    labels, groups = np.array([*rows, *((label, group) for label in range(3) for group in range(12))]).T
    origins = np.where(np.arange(len(labels)) == 3, LESSON, RECORDED)
    samples = Samples(np.zeros((len(labels), 1)), labels, groups, np.arange(len(labels)) // 2, origins)
    for training, held in training_and_held_out(samples, overlap=1):
        assert 3 not in held
        assert not set(groups[held]) & set(groups[training[training != 3]])
        assert not set(held // 2) & set(training // 2)
