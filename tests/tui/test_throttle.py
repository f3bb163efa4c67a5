"""Throttling of panel refreshes by their duration."""

from functools import partial

import pytest

from labeler.tui import throttle


def test_throttle_delays_slow_refresh_and_not_fast_refresh(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(throttle, "monotonic", lambda: clock[0])
    monkeypatch.setattr(throttle, "thread_time", lambda: clock[0])
    refresh_throttle = throttle.RefreshThrottle()

    def advance_clock(duration):
        clock[0] += duration

    for name, duration in [("slow", 1.0), ("fast", 0.05)] * 2:
        refresh_throttle.run_timed(name, partial(advance_clock, duration))
    refresh_throttle.record_question_shown()
    assert refresh_throttle.compute_delay("fast") == 0
    assert refresh_throttle.compute_delay("slow") == pytest.approx(throttle.COOLDOWN_RATIO - 0.05)
    clock[0] += 0.02
    refresh_throttle.record_answer()
    refresh_throttle.record_question_shown()
    assert refresh_throttle.compute_delay("fast") > 0
