"""The terminal user interface, which is the only package that imports Textual.

It may import every package except `labeler.cli`.
"""

from labeler.tui.app import LabelerApp, run_app

__all__ = ["LabelerApp", "run_app"]
