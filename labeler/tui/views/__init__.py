"""The screens for browsing a study, which the function keys open. Each is imported on first use.

Views may import `forms` and `widgets`, but not `screens`.
"""

from labeler.tui.views.base import VIEW_BINDINGS, BaseView

__all__ = ["VIEW_BINDINGS", "create_view"]


def create_view(view_name: str) -> BaseView:
    """Import and instantiate the view that `VIEW_BINDINGS` calls `view_name`."""
    match view_name:
        case "History":
            from labeler.tui.views.history import HistoryView

            return HistoryView()
        case "Tree":
            from labeler.tui.views.tree import TreeView

            return TreeView()
        case "Find":
            from labeler.tui.views.find import FindView

            return FindView()
        case "Best":
            from labeler.tui.views.ranking import BestView

            return BestView()
        case "Review":
            from labeler.tui.views.review import ReviewView

            return ReviewView()
        case "Plots":
            from labeler.tui.views.plots import PlotsView

            return PlotsView()
        case "Groups":
            from labeler.tui.views.groups import GroupsView

            return GroupsView()
        case "Effects":
            from labeler.tui.views.effects import EffectsView

            return EffectsView()
        case "Agreement":
            from labeler.tui.views.agreement import AgreementView

            return AgreementView()
    raise ValueError(f"There is no view with the name {view_name!r}.")
