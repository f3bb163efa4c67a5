"""The view of the ranking, for a study that has a winner."""

from labeler.tui.views.listing import ListingView


class BestView(ListingView):
    """Lists the labelled rows, best first."""

    view_name = "Best"
    HELP_TEXT = "The labelled rows, the winner first. Enter opens a row, and says what would make it better."
    shows_labelled = True
