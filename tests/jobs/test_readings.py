"""The job for slow readings, on made-up logs whose faults are known, through the real build, reader and rule."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest

import edge_osr
from edge_osr.app.scoring import event_rows
from edge_osr.bundle.contents import Recipe
from edge_osr.detector import Detector
from edge_osr.model.readings.counters import Counter
from edge_osr.model.readings.memory import MEANS, STILL_S, Channels
from edge_osr.model.readings.stream import Rows, Stream
from edge_osr.pipeline import play
from edge_osr.readers.reader import WatchRules
from edge_osr.training.data.dataset import find_data
from edge_osr.training.jobs.fit import Lesson, Request
from edge_osr.training.jobs.readings import ReadingsFit
from edge_osr.training.teach import with_lessons

NAMES = ("heat", "flow", "pressure", "lamp", "door")
STEP_S, DAY = 300, 288
NIGHT = DAY + 12  # one o'clock on the second day


def plant(days, seed):
    """A steady heat, a pressure that follows a swinging flow, a lamp by day and a door that stays shut."""
    random, rows = np.random.default_rng(seed), np.arange(days * DAY)
    noise = random.standard_normal((4, len(rows)))
    flow = 50 + 10 * np.sin(rows / 5.3 + seed) + 0.3 * noise[1]
    lamp = (400 + 10 * noise[3]) * (np.abs(rows % DAY - DAY / 2) < DAY / 5)
    return np.column_stack([20 + 0.2 * noise[0], flow, flow / 10 + 0.03 * noise[2], lamp, 0 * rows])


def write(path, values, names=NAMES, start=datetime(2027, 1, 4)):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (
        f"{start + timedelta(seconds=STEP_S * at)},{','.join(map(str, row))}\n"
        for at, row in enumerate(values.round(3).tolist())
    )
    path.write_text(f"date,{','.join(names)}\n{''.join(rows)}")
    return path


def built(folder, values, names=NAMES, **recipe):
    """Without measuring the reach, which takes most of a build's time."""
    write(folder / "data" / "normal" / "log.csv", values, names)
    return ReadingsFit().build(Request(folder / "data", find_data(folder / "data"), Recipe(**recipe), {}))


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return built(tmp_path_factory.mktemp("plant"), plant(7, 0))


@pytest.fixture
def events(tmp_path, known):
    def events(values, bundle=known.bundle, **options):
        path = write(tmp_path / "watched.csv", values, bundle.frames.channels, **options)
        return list(event_rows(Detector(bundle, None), None, None, path))

    return events


def with_fault(name, rows=slice(NIGHT, NIGHT + 48)):
    values = plant(3, 1)
    part = values[rows]
    if name == "high":
        part[:, 0] += 5
    elif name == "low":
        part[:, 0] -= 0.45
    elif name == "noisy":
        part[:, 0] += np.random.default_rng(2).normal(0, 0.8, len(part))
    elif name == "stuck":
        part[:, 0] = 20.1
    elif name == "relation":
        part[:, 2] = 10 - part[:, 2]
    elif name == "unusual_time":
        part[:, 3] = np.random.default_rng(2).normal(400, 10, len(part))
    return values


def test_fresh_days_raise_nothing(events):
    assert events(plant(14, 5)) == []


@pytest.mark.parametrize(
    ("change", "channels"),
    [
        ("high", {"heat"}),
        ("low", {"heat"}),
        ("noisy", {"heat"}),
        ("stuck", {"heat"}),
        ("relation", {"flow", "pressure"}),
        ("unusual_time", {"lamp"}),
    ],
)
def test_each_kind_of_fault_is_one_event_that_is_named_and_dated(events, change, channels):
    (event,) = events(with_fault(change))
    why = event["why"][0]
    assert (why["change"], why["channel"] in channels) == (change, True)
    assert event["text"].startswith(why["channel"])
    assert event["start_s"] / STEP_S == pytest.approx(NIGHT, abs=4)
    assert event["end_s"] / STEP_S == pytest.approx(NIGHT + 60, abs=13)
    json.dumps(event, allow_nan=False)


def test_an_alert_gives_the_value_and_the_usual_range_at_once(events):
    (event,) = events(with_fault("high"))
    assert event["raised_s"] == event["start_s"] == NIGHT * STEP_S
    assert event["why"][0]["value"] == pytest.approx(25, abs=0.7)
    assert event["why"][0]["usual"] == pytest.approx([19.35, 20.65], abs=0.15)


def test_without_a_set_clock_the_time_of_day_is_not_judged(events):
    assert events(np.roll(plant(3, 1), DAY // 2, axis=0), start=datetime(1970, 1, 1)) == []
    assert len(events(with_fault("high"), start=datetime(1970, 1, 1))) == 1


def test_a_weekend_differs_from_a_weekday_after_two_weeks(tmp_path, events):
    def office(weeks, seed):
        values = plant(7 * weeks, seed)[:, [0, 3]]
        values[np.arange(len(values)) // DAY % 7 >= 5, 1] = 0
        return values

    bundle = built(tmp_path, office(3, 0), ("heat", "lamp")).bundle
    assert events(office(1, 1), bundle) == []
    sunday = events(office(1, 1)[:DAY], bundle, start=datetime(2027, 1, 10))
    assert [event["why"][0]["change"] for event in sunday] == ["unusual_time"]


def test_a_long_event_does_not_hide_another(events):
    values = with_fault("stuck", slice(100, None))
    values[600:620, 4] = 1
    door, stuck = events(values)
    assert (door["why"][0]["channel"], door["start_s"]) == ("door", 600 * STEP_S)
    assert door["text"] == "door is 1, usually 0."
    assert (stuck["why"][0]["change"], stuck["reason"]) == ("stuck", "stopped")


def test_a_channel_that_had_a_part_in_a_long_event_alerts_anew(events):
    values = with_fault("high", slice(100, None))
    values[100:110, 4] = values[600:610, 4] = 1
    door, heat = events(values)
    assert (door["why"][0]["channel"], door["start_s"], heat["start_s"]) == (
        "door",
        600 * STEP_S,
        100 * STEP_S,
    )


@pytest.mark.parametrize(("step", "late_rows"), [(40, 12), (-40, 30)])
def test_the_way_back_does_not_prolong_an_event(tmp_path, events, step, late_rows):
    recorded, live = (works(days, days, 300)[:, :1] for days in (6, 1))
    live[100:200] += step
    (event,) = events(live, built(tmp_path, recorded, ("heat",)).bundle)
    assert 199 <= event["end_s"] / STEP_S <= 199 + late_rows


def test_noise_stands_out_in_a_smooth_channel_that_ranges_widely(tmp_path, events):
    recorded, live = (20 * np.sin(np.arange(days * DAY) / 150)[:, None] for days in (12, 1))
    live[200:] += np.random.default_rng(0).normal(0, 2, (DAY - 200, 1))
    (event,) = events(live, built(tmp_path, recorded, ("damp",)).bundle)
    assert event["why"][0]["change"] == "noisy" and 200 <= event["raised_s"] / STEP_S < 230


def works(days, seed, slowness=37):
    """Thirty channels that follow one load."""
    random, rows = np.random.default_rng(seed), np.arange(days * DAY)
    return 5 * np.sin(rows / slowness + seed)[:, None] + 0.2 * random.standard_normal((len(rows), 30))


@pytest.fixture(scope="module")
def of_works(tmp_path_factory):
    return built(tmp_path_factory.mktemp("works"), works(6, 0), [f"m{at}" for at in range(30)]).bundle


def test_many_small_steps_are_one_short_event_that_names_the_largest(events, of_works):
    values = works(1, 1)
    values[150:, 5:25] += 1.3
    values[150:, 17] += 0.7
    (event,) = events(values, of_works)
    assert (event["start_s"], event["why"][0]["channel"]) == (150 * STEP_S, "m17")


def test_among_many_channels_a_lasting_event_hides_no_later_stir(events, of_works):
    values = works(2, 1)
    values[100:104, :25] += 3
    values[100:, 0] += 60
    values[400:403, 5:25] += 2
    assert [event["start_s"] / STEP_S for event in events(values, of_works)] == [400, 100]


def test_messages_with_fewer_digits_than_the_recordings_open_no_lasting_event(tmp_path, events):
    recorded, live = (2.98 + works(3, seed, 3)[:, :12] / ([400] + [1] * 11) for seed in (0, 1))
    raised = events(live.round(2), built(tmp_path, recorded, [f"m{at}" for at in range(12)]).bundle)
    assert sum(event["end_s"] - event["start_s"] for event in raised) < 0.1 * len(live) * STEP_S


def test_a_channel_that_is_far_out_does_not_make_the_others_look_strange(events):
    values = plant(3, 1)
    values[100:, 1] *= 8
    assert [event["why"][0]["channel"] for event in events(values)] == ["flow"]


def test_lost_messages_raise_nothing(tmp_path, known):
    values = plant(3, 1)
    values[::20, 0] = 20.5  # high for a while, though not for one reading
    lines = write(tmp_path / "a.csv", values).read_text().splitlines(keepends=True)
    (tmp_path / "a.csv").write_text("".join(line for at, line in enumerate(lines) if not 2 <= at % 20 < 6))
    steps = list(play(Detector(known.bundle, None), tmp_path / "a.csv", WatchRules()))
    assert sum(bool(step.seen) for step in steps) >= 3 * DAY - 4
    assert not any(change.strangest.why[0]["channel"] == "heat" for step in steps for change in step.changes)


def test_a_channel_without_a_value_is_told_and_the_others_are_still_watched(events):
    values = with_fault("high")
    values[100:, 1] = np.nan
    heat, flow = events(values)
    assert heat["why"][0]["channel"] == "heat" and flow["text"].startswith("flow has had no value")


def test_drift_like_the_recordings_is_no_event_but_a_leap_is_one_until_it_returns(tmp_path, events):
    walk = np.random.default_rng(3).normal(0, 0.02, (12 * DAY, 1)).cumsum(axis=0)
    walk += np.arange(len(walk))[:, None] / 1500
    bundle = built(tmp_path, walk[: 6 * DAY], ("level",)).bundle
    later = walk[6 * DAY :].copy()
    assert later.max() > walk[: 6 * DAY].max() + 0.5 and events(later, bundle) == []
    later[500:700] -= 1
    assert [(each["start_s"], each["end_s"] // STEP_S // 50) for each in events(later, bundle)] == [
        (500 * STEP_S, 14)
    ]


def test_a_counter_is_watched_as_its_rate(tmp_path, events):
    def meter(days, seed, leak=slice(0)):
        rises = np.random.default_rng(seed).normal(1, 0.1, (days, DAY))
        rises.ravel()[leak] *= 3
        return rises.cumsum(axis=1).reshape(-1, 1)  # set back each midnight

    bundle = built(tmp_path, meter(4, 0), ("water",)).bundle
    assert events(meter(3, 1) + 0.5, bundle) == []
    (event,) = events(meter(3, 1, slice(400, 430)), bundle)
    assert event["why"][0]["value"] == pytest.approx(36, rel=0.3) and "rise in an hour" in event["text"]


def test_a_coarse_counter_gives_its_true_rate():
    counter = Counter()
    rates = [counter.rate(float(second // 900), second) for second in range(0, 9000, 60)]
    assert rates[30:] == [4] * 120 and counter.rate(9.0, 8100 + 7200) == 0.5


@pytest.mark.parametrize("oddity", ["rare state", "wild row", "constant channel"])
@pytest.mark.parametrize("seed", range(2))
def test_an_oddity_in_the_recordings_does_not_blunt_it(tmp_path, events, oddity, seed):
    def smallest_step(values, folder):
        names = NAMES[: values.shape[1]]
        bundle, fresh = built(tmp_path / folder, values, names).bundle, plant(1, 9)[:, : len(names)]
        for size in 0.1 * 1.2 ** np.arange(30):
            if events(fresh + size * np.outer(np.arange(DAY) > 150, np.eye(len(names))[0]), bundle):
                return size
        return np.inf

    values = plant(4, seed)
    odd, at = values[:, : 5 if oddity == "constant channel" else 4].copy(), 300 + 411 * seed
    if oddity == "rare state":
        odd[at : at + 40, 0] += 3 + 20 * seed
    elif oddity == "wild row":
        odd[at] = 1e6
    assert smallest_step(odd, "odd") <= 1.5 * smallest_step(values[:, :4], "good") < 1


def test_a_state_that_was_recorded_once_is_known(tmp_path, events):
    values, fresh = plant(7, 0), plant(2, 1)
    values[700:730, 0] = fresh[300:330, 0] = 0  # a plug that is off
    assert events(fresh, built(tmp_path, values).bundle) == []


def test_the_kept_blocks_of_a_long_log_remember_the_rows_between_them(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_osr.training.readings.logs._MOST_VALUES", 4000)
    monkeypatch.setattr("edge_osr.training.readings.logs._BLOCK_ROWS", 32)
    thinned = built(tmp_path, plant(7, 0))
    embedder, kept = Detector(thinned.bundle, None).embedder, thinned.sampled.samples.vectors
    ((_, on_a_device),) = embedder.embed_file(tmp_path / "data" / "normal" / "log.csv")
    assert kept == pytest.approx(on_a_device[np.arange(7 * DAY) // 32 % 3 == 0], rel=1e-5)


def test_a_budget_of_false_alerts_is_kept(tmp_path, events):
    def noise(days, seed):
        return np.random.default_rng(seed).standard_normal((days * DAY, 2))

    bundle = built(tmp_path, noise(40, 0), ("a", "b"), false_alerts_per_day=1.0).bundle
    assert 40 / 1.5 <= len(events(noise(40, 1), bundle)) <= 40 * 1.5


@pytest.mark.parametrize("change", ["high", "noisy", "stuck", "unusual_time"])
def test_a_taught_event_is_known_and_others_still_alert(tmp_path, known, events, change):
    steps = play(Detector(known.bundle, None), write(tmp_path / "a.csv", with_fault(change)), WatchRules())
    vectors = np.array([each.vector for step in steps if step.seen for each in step.seen.flagged])
    taught, _ = with_lessons(known.bundle, known.kept, [Lesson("normal", [vectors[::2]])])
    assert events(with_fault(change, slice(NIGHT + DAY, NIGHT + DAY + 48)), taught) == []
    assert len(events(with_fault("relation"), taught)) == 1


def test_what_stays_settles_if_the_owner_says_so(tmp_path, known):
    path = write(tmp_path / "a.csv", with_fault("high", slice(NIGHT, None)))
    steps = play(Detector(known.bundle, None), path, WatchRules(settle_after_s=3600))
    assert [change.reason for step in steps for change in step.changes] == [None, "settled"]


def test_the_python_api_builds_scores_and_teaches(tmp_path):
    names, values = ("heat",), plant(2, 0)[:, :1]
    write(tmp_path / "data" / "normal" / "log.csv", values, names)
    detector = edge_osr.build(tmp_path / "data", tmp_path / "a.osr")
    assert detector.bundle.job == "readings" and 0.1 < detector.bundle.reach["notices"]["heat"] < 0.6
    hot = plant(1, 1)[:, :1] + 5 * (np.arange(DAY) >= 200)[:, None]
    assert detector.score(hot[:, None]).unknown[150:].tolist() == pytest.approx([0] * 50 + [1] * 88, abs=0)
    taught = edge_osr.teach(
        tmp_path / "a.osr", write(tmp_path / "b.csv", hot, names), "heating", tmp_path / "b.osr"
    )
    scores = taught.score(hot)
    assert not scores.unknown[200:].any() and list(scores.nearest_label[[150, 250]]) == ["normal", "heating"]
    assert edge_osr.build(tmp_path / "data", tmp_path / "c.osr", window=3600).bundle.job == "frames"


def test_states_match_a_plain_loop_however_the_rows_are_batched():
    random = np.random.default_rng(4)
    values = np.where(random.random((200, 2)) < 0.1, np.nan, random.integers(0, 3, (200, 2)))
    spans, far = np.array([1, 4, 16, 64, 256, 1024]), np.array([[-9.0] * 2, [9.0] * 2])
    channels = Channels(np.zeros(2, bool), np.ones(2), np.ones(2), far, far, spans, False)
    rows, stream = (
        Rows(values, 60.0 * np.arange(200), np.zeros(200), *np.zeros((2, 200), bool)),
        Stream(channels, 60),
    )
    states = np.concatenate([stream.states(rows.take(slice(*ends))) for ends in ((0, 1), (1, 70), (70, 200))])
    seen = [(at, value) for at, value in enumerate(values[:, 0]) if not np.isnan(value)]
    mean = 0.0
    for count, (_, value) in enumerate(seen, 1):
        mean += max(2 / 17, 1 / count) * (value - mean)
    changed_at = max(at for (at, value), (_, before) in zip(seen[1:], seen, strict=False) if value != before)
    assert states[-1, MEANS][2, 0] == pytest.approx(mean) and states[-1, STILL_S, 0] == 60 * (
        199 - changed_at
    )
    assert np.allclose(states, Stream(channels, 60).states(rows))
