"""Serialization of a study's text features as chunks, so that resuming does not recompute them."""

import io
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile

import numpy as np
import scipy

from labeler.core.text.vectors import FEATURE_FORMAT_VERSION, TextFeatures, Vocabulary
from labeler.search_space.candidates import Candidates
from labeler.study.candidates.cell_chunks import MAX_CHUNK_BYTES

# The prefix that distinguishes a text chunk from a Parquet chunk of cells.
TEXT_CHUNK_MAGIC = b"TEXT"


def serialize_text_features(candidates: Candidates) -> list[bytes]:
    """Return the text features of `candidates` as an `.npz` archive in chunks, or [] if there are none."""
    features = candidates.text_features
    if features is None:
        return []
    arrays: dict[str, Any] = {
        "source": _get_fingerprint(candidates),
        "hashes": features.vocabulary.hashes,
        "weights": features.vocabulary.weights,
        "basis": features.basis,
        "data": features.matrix.data,
        "indices": features.matrix.indices,
        "indptr": features.matrix.indptr,
    }
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    archive = buffer.getbuffer()
    return [
        TEXT_CHUNK_MAGIC + archive[start : start + MAX_CHUNK_BYTES]
        for start in range(0, len(archive), MAX_CHUNK_BYTES)
    ]


def restore_text_features(candidates: Candidates, chunks: list[bytes]) -> bool:
    """Set the text features of `candidates` from `chunks`, and return whether that succeeded.

    Features that are corrupt, or have another `FEATURE_FORMAT_VERSION`, are left to be recomputed.
    """
    payloads = [
        memoryview(chunk)[len(TEXT_CHUNK_MAGIC) :] for chunk in chunks if chunk.startswith(TEXT_CHUNK_MAGIC)
    ]
    if not payloads:
        return False
    with suppress(ValueError, KeyError, EOFError, BadZipFile):
        # Users exchange study files, so the archive is untrusted and must never be unpickled.
        arrays = np.load(io.BytesIO(b"".join(payloads)), allow_pickle=False)
        if np.array_equal(arrays["source"], _get_fingerprint(candidates)):
            candidates.text_features = _build_text_features(arrays, len(candidates))
            return True
    return False


def _build_text_features(arrays: Mapping[str, Any], row_count: int) -> TextFeatures:
    """Return the features of `row_count` rows in `arrays`. Raise `ValueError` for a malformed matrix."""
    vocabulary = Vocabulary(arrays["hashes"], arrays["weights"])
    basis = arrays["basis"]
    matrix = scipy.sparse.csr_array(
        (arrays["data"], arrays["indices"], arrays["indptr"]), shape=(row_count, len(basis))
    )
    # SciPy's matrix products do not check the bounds of the indices.
    matrix.check_format(full_check=True)
    return TextFeatures(vocabulary, basis, matrix)


def _get_fingerprint(candidates: Candidates) -> list[str]:
    """Return the format version, row count and text column names that features of `candidates` must match."""
    column_names = (column.name for column in candidates.text_columns)
    return [str(FEATURE_FORMAT_VERSION), str(len(candidates)), *column_names]
