"""The columns that a tree can split on: the tabular inputs, then an indicator per informative keyword."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.space import Space
from labeler.core.text.word_selection import select_informative_words
from labeler.core.tree.conditions import Conjunction
from labeler.search_space.candidates import Candidates
from labeler.tables.free_text import contains_word

MAX_KEYWORD_COUNT = 16
MAX_KEYWORD_SELECTION_ROWS = 1000
# A count of labels is rounded down to this many binary digits, so it moves in steps of 6 to 12%.
LABEL_COUNT_BITS = 4
MAX_CACHE_SIZE = 64


class KeywordFeature(NamedTuple):
    """An indicator of whether the free-text `column` contains `keyword`."""

    column: str
    keyword: str


class TreeInputs:
    """The tabular columns of `candidates`, followed by one indicator column for each of `keywords`."""

    def __init__(self, candidates: Candidates, keywords: tuple[KeywordFeature, ...] = ()) -> None:
        self.candidates = candidates
        self.keywords = keywords
        self.input_column_count = len(candidates.tabular_columns)
        """The number of tabular columns, which precede the keyword columns."""

    @classmethod
    def from_informative_keywords(
        cls, candidates: Candidates, rows: IntArray, targets: FloatArray, is_categorical: bool
    ) -> TreeInputs:
        """Return the inputs with the keywords that are most associated with `targets` in `rows`."""
        if not candidates.text_columns or not len(rows):
            return cls(candidates)
        sample = _sample_balanced_indices(targets, is_categorical)
        documents = list(
            candidates.iter_documents(candidates.cells, candidates.row_numbers[rows[sample]] - 1)
        )
        selected_words = select_informative_words(
            documents, targets[sample], is_categorical, MAX_KEYWORD_COUNT
        )
        return cls(
            candidates,
            tuple(
                KeywordFeature(candidates.text_columns[column_index].name, word)
                for column_index, word in selected_words
            ),
        )

    def get_column_values(self, rows: IntArray, column: int) -> FloatArray:
        """Return the values of the tabular or keyword `column` in the candidates `rows`."""
        if column < self.input_column_count:
            return np.asarray(self.candidates.tabular_space.values[rows, column])
        return self._match_keyword(self.keywords[column - self.input_column_count], rows).astype(float)

    def build_space(self, rows: IntArray) -> Space:
        """Return a space that holds only `rows`, with the tabular and the keyword columns."""
        tabular_space = self.candidates.tabular_space
        indicators = [self._match_keyword(feature, rows) for feature in self.keywords]
        categorical_mask = np.append(tabular_space.symbolic, np.zeros(len(indicators), dtype=bool))
        return Space(np.column_stack([tabular_space.values[rows], *indicators]), categorical_mask)

    def match_conditions(self, conditions: Conjunction) -> BoolArray:
        """Return a mask of the candidates that meet all `conditions`."""
        is_match = np.ones(len(self.candidates), dtype=bool)
        for condition in conditions:
            is_match[is_match] = condition.match_cells(
                self.get_column_values(np.flatnonzero(is_match), condition.column)
            )
        return is_match

    def _match_keyword(self, feature: KeywordFeature, rows: IntArray) -> BoolArray:
        """Return a mask of the `rows` that have `feature`. Each cell is searched lazily, once per keyword."""
        candidates = self.candidates
        # -1 marks a cell that has not been searched.
        matches = candidates.tabular_space.cache.setdefault(
            feature, np.full(len(candidates), -1, dtype=np.int8)
        )
        uncached_rows = rows[matches[rows] < 0]
        if len(uncached_rows):
            cells = candidates.cells[feature.column].gather(candidates.row_numbers[uncached_rows] - 1)
            matches[uncached_rows] = contains_word(cells, feature.keyword)
        return np.asarray(matches[rows] > 0)


def _sample_balanced_indices(targets: FloatArray, is_categorical: bool) -> IntArray:
    """Return at most `MAX_KEYWORD_SELECTION_ROWS` indices of `targets`, drawn evenly from any classes."""
    order = np.random.default_rng(0).permutation(len(targets))
    if is_categorical:
        ranks_in_class = (
            pl.Series("class", targets[order]).to_frame().select(pl.int_range(pl.len()).over("class"))
        )
        order = order[np.argsort(ranks_in_class.to_series().to_numpy(), kind="stable")]
    return np.sort(order[:MAX_KEYWORD_SELECTION_ROWS])


def round_down_label_count(count: int) -> int:
    """Return `count` rounded down to `LABEL_COUNT_BITS` significant bits, or unchanged up to 64.

    Free text is slow to process and the screen redraws after each answer, so cache keys must change rarely.
    """
    step = 1 << max(count.bit_length() - LABEL_COUNT_BITS, 0) if count > 4 << LABEL_COUNT_BITS else 1
    return count - count % step


def get_or_compute[Result](candidates: Candidates, key: Hashable, compute: Callable[[], Result]) -> Result:
    """Return the result cached on `candidates` under `key`, calling `compute` on a miss."""
    cache = candidates.tabular_space.cache.setdefault(get_or_compute, {})
    if key not in cache:
        if len(cache) >= MAX_CACHE_SIZE:
            cache.clear()
        cache[key] = compute()
    return cast(Result, cache[key])
