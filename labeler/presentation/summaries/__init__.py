"""What a study concludes: one `StudySummary` subclass for each aim.

The commands, the screen and the report call `build_summary` and render the content that it returns, so
they need no test for the aim. This package may import the formatters in `presentation` and the layers below.
"""

from labeler.core.aims.base import Aim
from labeler.core.aims.best import BestAim
from labeler.core.aims.compare import CompareAim
from labeler.core.aims.find import FindAim
from labeler.core.aims.learn import LearnAim
from labeler.presentation.summaries.base import StudySummary
from labeler.presentation.summaries.best import BestSummary
from labeler.presentation.summaries.compare import CompareSummary
from labeler.presentation.summaries.find import FindSummary
from labeler.presentation.summaries.learn import LearnSummary
from labeler.study.settings import Settings

__all__ = ["StudySummary", "build_summary"]

SUMMARY_TYPES: dict[type[Aim], type[StudySummary]] = {
    BestAim: BestSummary,
    CompareAim: CompareSummary,
    LearnAim: LearnSummary,
    FindAim: FindSummary,
}


def build_summary(settings: Settings) -> StudySummary:
    """Return the summary of a study with `settings`, without reading or computing anything.

    An aim that is not in `SUMMARY_TYPES` gets `BestSummary` if it has a winner, and otherwise `LearnSummary`.
    """
    aim = settings.aim
    default_type: type[StudySummary] = BestSummary if aim.has_winner else LearnSummary
    return SUMMARY_TYPES.get(type(aim), default_type)(settings)
