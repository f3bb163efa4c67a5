"""Detecting columns of free text, links and file paths, and searching their cells."""

import re
from collections import Counter

import numpy as np
import polars as pl

from labeler.core.arrays import BoolArray
from labeler.core.text.normalization import normalize_text, strip_markup
from labeler.core.text.tokens import UNSPACED_SCRIPT_RANGES, is_unspaced, tokenize_text

# Detection examines this many cells of a column, and this many characters of each.
_SAMPLE_SIZE = 200
_MAX_SCAN_LENGTH = 400
# A few long phrases that recur are the levels of a categorical column.
_MAX_LEVEL_COUNT = 30
# The fraction of cells that must be sentences in a column of free text.
_MIN_SENTENCE_FRACTION = 0.4
_LINK_PATTERN = r"^(?i:(https?|ftp)://|www\.|doi:|10\.[0-9]{4,9}/)"
# The fraction of cells that must be links, or paths, in a column of those.
_MIN_REFERENCE_FRACTION = 0.9
_FILE_EXTENSIONS = (
    "jpe?g|png|gif|bmp|webp|heic|svg|tiff?|dcm|nii|wav|mp3|m4a|flac|ogg|mp4|mov|avi|mkv"
    "|pdf|docx?|xlsx?|pptx?|txt|csv|json|xml|html?|eml|zip|gz"
)
# A root or a URI scheme; an extension after a directory; a common extension; any extension without spaces.
_FILE_PATH = re.compile(
    r"^(?:[A-Za-z]:|~|\.*|[a-z][a-z0-9]+:/)[/\\]"
    r"|[/\\].*\.[A-Za-z]\w{1,4}$"
    rf"|\.(?i:{_FILE_EXTENSIONS})$"
    r"|^[!-~]+\.[a-z][a-z0-9]{0,6}$"
    r"|^[\w.-]*[a-z]{2}[\w.-]*(?:[/\\][\w.-]+){2,}$"
)
# Many free answers are a single word, so a minority of phrases is enough.
_MIN_PHRASE_FRACTION = 0.25
# A rating scale, such as `strongly agree` to `strongly disagree`, has at most this many levels.
_MAX_SCALE_LEVEL_COUNT = 7
# As in 2-methyl, N,N-diethyl and palladium(II).
_CHEMICAL_NAME = re.compile(r"\b[0-9N][',0-9N]*-[a-z(\[A-Z][a-z0-9]|[a-z][(\[]|[)\]][-a-z]")
# Markup, or any character except ASCII and the common ones that `normalize_text` only lowercases.
_NEEDS_NORMALIZATION = r"<[a-zA-Z/!?]|&#?[a-zA-Z0-9]+;|[^\x00-\x7fÀ-Þà-ÿ©®°±·‐–—‘’“”≤≥]"
_WORD_BOUNDARY_PATTERN = rf"[[^\p{{L}}\p{{N}}\p{{M}}]{UNSPACED_SCRIPT_RANGES}]"


def is_free_text_column(cells: pl.Series) -> bool:
    """Return whether enough of `cells` are sentences, and too varied to be categories."""
    sample = _sample_cells(cells)
    sentences = {cell for cell in sample if _is_sentence(strip_markup(cell)[:_MAX_SCAN_LENGTH].strip())}
    is_varied = len(sentences) > _MAX_LEVEL_COUNT or _is_mostly_unique(sample)
    return is_varied and sum(cell in sentences for cell in sample) >= _MIN_SENTENCE_FRACTION * len(sample)


def is_link_column(cells: pl.Series) -> bool:
    """Return whether `cells` are URLs or DOIs, most of which are unique."""
    sample = _sample_cells(cells)
    link_count = sum(bool(re.match(_LINK_PATTERN, cell)) for cell in sample)
    return _is_mostly_unique(sample) and link_count >= _MIN_REFERENCE_FRACTION * len(sample)


def is_file_path_column(cells: pl.Series) -> bool:
    """Return whether `cells` are file names or paths, most of which are unique."""
    sample = _sample_cells(cells)
    path_count = sum(_is_file_path(cell[-_MAX_SCAN_LENGTH:]) for cell in sample)
    return _is_mostly_unique(sample) and path_count >= _MIN_REFERENCE_FRACTION * len(sample)


def is_short_answer_column(cells: pl.Series, *, is_only_input: bool) -> bool:
    """Return whether `cells` are free answers of a few words, not names or the levels of a setting.

    With `is_only_input`, proper names and recurring phrases count as answers too.
    """
    sample = _sample_cells(cells)
    values = {cell[:_MAX_SCAN_LENGTH] for cell in sample}
    phrases = [value for value in values if _is_phrase(value)]
    if not is_only_input:
        phrases = [phrase for phrase in phrases if not _is_proper_name(phrase)]
    if not phrases or len(phrases) < _MIN_PHRASE_FRACTION * len(values):
        return False
    if is_only_input or len(values) > _MAX_LEVEL_COUNT or _is_mostly_unique(sample):
        return True
    if len(values) <= _MAX_SCALE_LEVEL_COUNT:
        return False
    word_counts = Counter(word for value in values for word in set(tokenize_text(value)))
    overlap_count = sum(any(word_counts[word] > 1 for word in tokenize_text(phrase)) for phrase in phrases)
    return 2 * overlap_count >= len(phrases)


def contains_word(cells: pl.Series, word: str) -> BoolArray:
    """Return which `cells` have `word` as a whole word, when both are normalized."""
    pattern = pl.escape_regex(normalize_text(word))
    if not is_unspaced(word):
        pattern = f"(?:^|{_WORD_BOUNDARY_PATTERN})(?i:{pattern})(?:$|{_WORD_BOUNDARY_PATTERN})"
    return _normalize_cells_where_needed(cells).str.contains(pattern).fill_null(False).to_numpy()


def contains_text(cells: pl.Series, text: str) -> pl.Series:
    """Return which `cells` contain `text`, also inside a word, when both are normalized."""
    if normalized_text := normalize_text(text).strip():
        cells = _normalize_cells_where_needed(cells)
    # A `text` that is only markup, such as `<br>`, is searched for as it is written.
    return cells.str.contains(f"(?i){pl.escape_regex(normalized_text or text)}")


def normalize_cells(cells: pl.Series) -> pl.Series:
    """Return `normalize_text` of each of `cells`."""
    return _normalize_cells_where_needed(cells).str.to_lowercase()


def _normalize_cells_where_needed(cells: pl.Series) -> pl.Series:
    """Return `cells` with the slow `normalize_text` applied only where it may do more than lowercase."""
    indices = cells.str.contains(_NEEDS_NORMALIZATION).arg_true()
    if indices.is_empty():
        return cells
    return cells.clone().scatter(indices, [normalize_text(cell) for cell in cells.gather(indices).to_list()])


def _sample_cells(cells: pl.Series) -> list[str]:
    """Return up to `_SAMPLE_SIZE` non-null `cells`, drawn with a fixed seed."""
    cells = cells.drop_nulls()
    indices = np.random.default_rng(0).choice(len(cells), min(len(cells), _SAMPLE_SIZE), replace=False)
    return cells.gather(indices).to_list()


def _is_mostly_unique(sample: list[str]) -> bool:
    """Return whether `sample` has more than half as many distinct cells as cells."""
    return 2 * len(set(sample)) > len(sample)


def _is_file_path(cell: str) -> bool:
    return bool(_FILE_PATH.search(cell))


def _is_phrase(cell: str) -> bool:
    """Return whether `cell` has two or more words, and is not a link, a path or a chemical name."""
    cell = strip_markup(cell)
    if re.match(_LINK_PATTERN, cell) or _is_file_path(cell) or _CHEMICAL_NAME.search(cell):
        return False
    if sum(map(is_unspaced, tokenize_text(cell))) > 1:
        return True
    words = [part for part in cell.split() if tokenize_text(part) and not re.search("[0-9]", part)]
    return len(words) > 1


def _is_proper_name(phrase: str) -> bool:
    """Return whether `phrase` is capitalized like `Maria de la Cruz`, or has at most 3 characters."""
    # A Chinese name, such as 王小明, has no capitals.
    if len(phrase) <= 3:
        return True
    parts = phrase.split()
    return not phrase.isupper() and parts[0][0].isupper() and parts[-1][0].isupper()


def _is_sentence(cell: str) -> bool:
    """Return whether `cell` is a sentence. One that resembles a title or a name needs more words."""
    if (cell.isascii() and " " not in cell) or re.match(_LINK_PATTERN, cell) or _is_file_path(cell):
        return False
    if not cell.isascii():
        unspaced_token_count = sum(map(is_unspaced, tokenize_text(cell)))
        if unspaced_token_count > len(cell) / 3:
            return unspaced_token_count >= (5 if cell[-1] in "。！？.!?" else 10)
    parts = cell.split()
    words = [
        tokens for tokens in map(tokenize_text, parts) if tokens and not re.search("[0-9]", "".join(tokens))
    ]
    if 2 * len(words) <= len(parts) or (len(words) < 12 and _CHEMICAL_NAME.search(cell)):
        return False
    # Names are capitalized, or lack short function words such as `of` and `the`.
    is_sentence_case = 2 * sum(part[0].isupper() for part in parts[1:]) < len(parts) - 1
    has_function_word = any(len(tokens) == 1 and len(tokens[0]) <= 3 for tokens in words)
    if is_sentence_case and cell[-1] in ".!?" and not parts[-1][0].isupper():
        min_word_count = 3
    elif is_sentence_case and has_function_word:
        min_word_count = 4
    elif has_function_word:
        min_word_count = 6
    else:
        min_word_count = 7
    return len(words) >= min_word_count
