"""Fits what the signs need: how the channels go together, and what is usual at each hour."""

import numpy as np

from edge_osr.model.readings.memory import HOUR
from edge_osr.model.readings.signs import Signs, cut_off, moves, scaled_means
from edge_osr.training.readings.channels import Survey

_RIDGE, _MOVE_RIDGE, _LEAST_MOVE = 0.03, 0.01, 0.05
"""In spreads, squared for the ridges: a relation or a stillness that is tighter than this is not relied on."""
_HOUR_SLACK = 0.3
_DAYS_FOR_HOURS, _DAYS_FOR_WEEKENDS, _DAYS_FOR_WEEKDAYS = 2.9, 13, 55
"""Each hour must have been seen three times; each kind of day about four, and each weekday eight."""
_ROWS_OF_AN_HOUR = (6, 300)


def fit_signs(states: np.ndarray, survey: Survey, scales: int, clocked_days: float) -> Signs:
    channels = survey.channels
    means = scaled_means(states, channels)
    rows, moved, identity = means[:, 0], moves(cut_off(means, channels)), np.eye(means.shape[2])
    residuals = None
    if len(identity) > 1:
        precision = np.linalg.inv(np.cov(rows.T) + _RIDGE * identity)
        weights = precision / np.diag(precision)
        residuals = np.vstack([weights, -rows.mean(axis=0) @ weights])
    return Signs(
        channels,
        scales,
        np.quantile(np.abs(moved), 0.99, axis=0) + _LEAST_MOVE,
        np.linalg.inv(np.cov(moved[:, 0].T) + np.diag(_MOVE_RIDGE + survey.rounding**2)),
        residuals,
        _fit_hours(rows, states[:, HOUR, 0].astype(int), clocked_days)
        if clocked_days >= _DAYS_FOR_HOURS
        else None,
        _HOUR_SLACK,
    )


def _fit_hours(rows: np.ndarray, hours: np.ndarray, days: float) -> np.ndarray:
    """From each hour and its two neighbours, on days of the same kind."""
    week, (fewest, most) = np.arange(168), _ROWS_OF_AN_HOUR
    kinds = week // 24 if days >= _DAYS_FOR_WEEKDAYS else (week >= 120) * (days >= _DAYS_FOR_WEEKENDS)
    slots = 24 * kinds + week % 24
    table = np.empty((2, 168, rows.shape[1]))
    for hour in np.unique(slots, return_index=True)[1]:
        near = rows[(hours >= 0) & (kinds[hours] == kinds[hour]) & ((hours - hour + 1) % 24 <= 2)]
        near = near if len(near) >= fewest else rows
        low, high = np.quantile(near[:: 1 + len(near) // most], [0.05, 0.95], axis=0)
        table[:, slots == slots[hour]] = np.array([low + high, high - low])[:, None] / 2
    return table
