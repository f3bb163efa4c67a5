"""Validation of the inputs that a user reports having run, in `tell`, a worksheet or an added table."""

from collections.abc import Collection, Mapping

import numpy as np

from labeler.errors import LabelerError
from labeler.search_space.factors.factor_types import CategoricalFactor, Factor
from labeler.search_space.factors.factors import Factors
from labeler.search_space.factors.mixtures import Mixture
from labeler.tables.cells import clean_cell, quote_cell, to_cell_text
from labeler.utils.formatting import format_exact, format_list
from labeler.utils.option_names import format_command, select_by_interface

type RowCells = dict[str, str | None]

# The relative error that weighing may cause in the sum of a mixture's parts.
MIXTURE_SUM_TOLERANCE = 0.03


def format_input_cell(factor: Factor | None, value: object) -> str | None:
    """Return the cell text for the Python `value`. Its type selects between levels such as `1` and `"1"`."""
    if isinstance(factor, CategoricalFactor) and value is not None:
        cell = factor.find_cell(value)
        if cell:
            return cell
    return clean_cell(to_cell_text(value))


def apply_input_overrides(
    factors: Factors, asked_cells: RowCells, overrides: Mapping[str, str | None]
) -> RowCells:
    """Return `asked_cells` updated with the reported `overrides`, in the spelling of `factors`.

    A number may lie between steps or outside the range, because it records what happened. A category must
    be a level. An inactive factor is blank unless `overrides` gives it a value.
    """
    cells = asked_cells | {
        name: _resolve_cell(factors.factors_by_name[name], text) for name, text in overrides.items()
    }
    grid = factors.grid
    values = np.array([[_encode_cell(factor, cells[factor.name]) for factor in factors]])
    get_column = grid.create_column_getter(grid.mask_inactive_factors(values))
    inactive_names = {
        name for name, condition in grid.conditions.items() if not condition.evaluate(get_column)[0]
    }
    reject_missing_inputs(
        [name for name, cell in cells.items() if cell is None and name not in inactive_names]
    )
    return cells | {name: None for name in inactive_names if not overrides.get(name)}


def reject_missing_inputs(missing_names: list[str]) -> None:
    """Raise an error that lists `missing_names`, if there are any."""
    if missing_names:
        raise LabelerError(
            f"That row has no {format_list(missing_names)}; give every input that it was run with."
        )


def validate_plausible_inputs(factors: Factors, cells: RowCells, names: Collection[str]) -> None:
    """Raise on a probable typo in the `cells` of `names`: an impossible blend, or a number out of range."""
    for mixture in factors.grid.mixtures:
        if any(name in names for name in mixture.part_names):
            _validate_blend(mixture, cells)
    for name in names:
        if cell := cells[name]:
            command = select_by_interface(
                f"`labeler set STUDY --factor {name}=...`", f"set(factors={{{name!r}: ...}})"
            )
            validate_near_range(factors.factors_by_name[name], cell, f"widen the factor with {command}")


def validate_near_range(factor: Factor, cell: str, remedy: str) -> None:
    """Raise unless `factor` is unordered or `cell` is near its range. `remedy` ends the error message."""
    if not factor.is_ordered or factor.is_near_range(float(cell)):
        return
    low, high = map(format_exact, factor.bounds)
    raise LabelerError(
        f"{factor.name} = {cell} is far outside its range, {low} to {high}; correct it, or if it is right, "
        f"first {remedy}."
    )


def _validate_blend(mixture: Mixture, cells: RowCells) -> None:
    """Raise if a part of `mixture` is negative in `cells`, or if the parts' sum is out of tolerance."""
    amounts = {name: float(cells[name] or 0) for name in mixture.part_names}
    for name, amount in amounts.items():
        if amount < 0:
            raise LabelerError(f"{name} is part of a mixture and cannot be negative; correct it.")
    total = sum(amounts.values())
    if round(abs(total / float(mixture.total) - 1), 9) > MIXTURE_SUM_TOLERANCE:
        raise LabelerError(
            f"The {mixture.title} sums to {format_exact(total)}, not {mixture.total}; correct the parts, "
            f"which may miss the sum by {MIXTURE_SUM_TOLERANCE:.0%}."
        )


def _resolve_cell(factor: Factor, text: str | None) -> str | None:
    """Return `text` in the spelling of `factor`, or raise if `factor` cannot parse it."""
    if text is None:
        # Files store the level None as a blank.
        return factor.find_cell(None) if isinstance(factor, CategoricalFactor) else None
    value = factor.parse_value(text)
    if value is not None:
        return factor.format_value(value)
    if factor.is_ordered:
        expected = "a number"
    else:
        expected = f"{factor.description}, or first bring it in with {format_command('set')}"
    raise LabelerError(f"{factor.name} cannot be {quote_cell(text)}; give {expected}.")


def _encode_cell(factor: Factor, cell: str | None) -> float:
    """Return the value of one `cell`, as `Factors.encode_cells` does for a table."""
    if cell is None:
        return np.nan
    value = factor.parse_value(cell)
    return factor.size if value is None else value
