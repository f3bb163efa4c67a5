"""Detection of free-text columns, and the features that are computed from them."""

import io

import numpy as np
import polars as pl
import pytest

from labeler import Study
from labeler.clustering import cluster
from labeler.core.text import vectors
from labeler.errors import LabelerError
from labeler.explanation.inputs import TreeInputs
from labeler.search_space.candidates import load_candidates
from labeler.study.candidates.text_chunks import (
    TEXT_CHUNK_MAGIC,
    restore_text_features,
    serialize_text_features,
)
from labeler.tables.columns import Roles
from labeler.tables.free_text import contains_word
from labeler.tables.loading import read_table
from tests.support.papers import RELEVANT_WORDS, make_papers

SENTENCES = {
    "tickets": ["App crashes on login", "Cannot save a file to the share", "Printer is out of toner again"],
    "titles": ["A Model Curriculum for Software Design", "Data Sets and Their Quality in Practice"],
    "figures": ["In 2006 we gave 5 mg to 20 of the rats.", "12 of the 40 rats had 3 or more fits."],
    "german": ["Die Lieferung kam leider viel zu spät an", "Das Gerät funktioniert überhaupt nicht."],
    "russian": ["Товар пришёл вовремя и в целости", "Мне не понравилось качество ткани."],
    "hindi": ["यह फिल्म बहुत अच्छी थी और हमें पसंद आई", "खाना ठंडा था और सेवा बहुत धीमी थी"],
    "chinese": ["这家餐厅的服务非常好。", "快递太慢了，包装也破了"],
    "japanese": ["この薬は頭痛によく効きました。", "配送がとても遅くて困りました"],
    "thai": ["อาหารอร่อยมากและบริการดี", "สินค้ามาส่งช้ากว่าที่กำหนด"],
}
NAMES = {
    "links": ["https://example.org/a-study-of-the-rat?x=1", "https://example.org/what is in a name of it"],
    "paths": [r"C:\My Documents\scan of the first sample.png", "photos/the cat on the mat at home.jpg"],
    "smiles": ["CC(=O)Oc1ccccc1C(=O)O", "CN1C=NC2=C1C(=O)N(C(=O)N2C)C"],
    "chemicals": [
        "4-hydroxy-3-methoxy benzoic acid methyl ester sodium salt",
        "ethylenediaminetetraacetic acid disodium salt dihydrate",
        "Bis(triphenylphosphine)palladium(II) dichloride on a solid support",
    ],
    "people": ["Maria de la Cruz Garcia", "Jan van der Berg", "Ford Mustang Boss 302"],
    "locations": ["北京大学", "東京都千代田区"],
}
RIS = """Provider: A database

TY  - JOUR
TI  - Café au lait
AU  - Doe, J.
AU  - Roe, R.
PY  - 2006///
AB  - The first line
and the second.
DO  - 10.1000/1
UR  - https://example.org/1
SP  - 12
ER  -

TY  - CONF
T1  - Tea
N2  - Another abstract.
KW  - leaves
KW  - water
UR  - https://example.org/2
ER  -
"""


def infer_column(cells, roles=None):
    """Return the `Column` inferred from `cells`, in a table that also has a numeric input."""
    frame = pl.DataFrame({"content": cells, "dose": range(len(cells))})
    return load_candidates(frame, roles or Roles()).columns[0]


@pytest.mark.parametrize("case_name", SENTENCES)
def test_sentences_are_a_text_input(case_name):
    column = infer_column(SENTENCES[case_name])
    assert column.type == "text"
    assert column.role == "input"


@pytest.mark.parametrize("case_name", NAMES)
def test_names_are_not_text(case_name):
    column = infer_column(NAMES[case_name])
    assert column.type == "symbol"
    assert column.role == "identifier"


def test_repeated_phrases_are_categorical_and_repeated_links_are_identifiers():
    phrases = ["stirred for two hours in the dark", "left to stand in the open air"] * 9
    assert infer_column(phrases).type == "symbol"
    links = [f"https://example.org/{min(index, 8)}" for index in range(12)]
    assert infer_column([None, *links]).role == "identifier"


def test_explicit_roles_override_text_detection():
    assert infer_column(["red wine", "007"], Roles(text=("CONTENT",))).type == "text"
    assert infer_column(SENTENCES["tickets"], Roles(symbolic=("content",))).type == "symbol"
    assert infer_column(SENTENCES["tickets"], Roles(identifiers=("content",))).role == "identifier"
    with pytest.raises(LabelerError, match="both symbolic and text"):
        infer_column(SENTENCES["tickets"], Roles(symbolic=("content",), text=("content",)))


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        (["我们使用安慰剂对照", "安慰剂没有效果", "今天天气很好"], "安慰剂"),
        (["プラセボを投与した", "プラセボ群と比較", "今日は晴れです"], "プラセボ"),
        (["दवा अच्छी है", "यह दवा नई", "दिवा मौसम ठंडा"], "दवा"),
        (["A Placebo was given", "(placebo)", "placed before"], "placebo"),
    ],
)
def test_keyword_matches_in_any_script(cells, word):
    space = load_candidates(pl.DataFrame({"content": cells}), Roles(text=("content",))).space
    similarities = (space.tfidf_matrix @ space.vocabulary.transform_documents([[word]]).T).toarray().ravel()
    assert (similarities > 0.1).tolist() == [True, True, False]
    assert contains_word(pl.Series(cells), word).tolist() == [True, True, False]


@pytest.mark.parametrize("cells", [[None, None], ["...", None], ["word " * 20_000, None, "a word"]])
def test_empty_and_very_long_cells_have_finite_features(cells):
    frame = pl.DataFrame({"content": pl.Series(cells, dtype=pl.String), "dose": range(len(cells))})
    space = load_candidates(frame, Roles(text=("content",))).space
    assert np.isfinite(space.values).all()
    assert np.allclose(
        space.tfidf_matrix.power(2).sum(axis=1), [bool(cell and "word" in cell) for cell in cells]
    )


def test_build_space_reuses_the_vocabulary_and_latent_components():
    frame = make_papers(60)[0].with_columns(year=pl.int_range(60) % 5)
    candidates = load_candidates(frame)
    full_space = candidates.space
    subset_space = candidates.build_space(read_table(frame[10:20]))
    assert full_space.input_column_count == 1
    assert full_space.values.shape[1] == 1 + vectors.LATENT_COMPONENT_COUNT
    assert np.allclose(subset_space.values, full_space.values[10:20])
    assert abs(subset_space.tfidf_matrix - full_space.tfidf_matrix[10:20]).max() < 1e-6


@pytest.mark.slow
def test_informative_keyword_has_its_column_and_an_indicator_for_all_candidates():
    frame, is_relevant = make_papers(200, 40)
    inputs = TreeInputs.from_informative_keywords(
        load_candidates(frame), np.arange(100), is_relevant[:100].astype(float), True
    )
    top_keyword = inputs.keywords[0]
    is_present = inputs.get_column_values(np.arange(200), inputs.input_column_count)
    assert top_keyword.column == "abstract"
    assert top_keyword.keyword in RELEVANT_WORDS
    assert is_present.tolist() == [top_keyword.keyword in cell.lower() for cell in frame["abstract"]]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["kmeans", "poles", "cure", "stream"])
def test_cluster_accepts_a_table_with_only_text(method):
    grouping = cluster(make_papers(120, 60, abstract_length=80)[0], method=method, k=2)
    assert sum(group.size for group in grouping.groups) == 120
    assert all(not group.centre for group in grouping.groups)


@pytest.mark.slow
def test_optimization_learns_from_text_features(create_study):
    frame, is_relevant = make_papers(300, 30, abstract_length=80)
    study = create_study(frame, budget=20)
    row_indices = []
    while questions := study.ask():
        row_number = questions[0].row
        row_indices.append(row_number - 1)
        abstract = frame["abstract"][row_number - 1]
        study.tell(row_number, {"yield": sum(word in abstract for word in RELEVANT_WORDS)})
    assert is_relevant[row_indices].sum() >= 6


@pytest.mark.slow
def test_reopening_after_add_does_not_tokenize_again(create_study, monkeypatch):
    frame = make_papers(80)[0]
    study = create_study(frame[:50])
    study.add(frame[50:])
    monkeypatch.setattr(vectors, "tokenize_text", None)
    with Study.open(study.path) as reopened_study:
        reopened_study.set(budget=60)
        assert reopened_study.ask()
        assert reopened_study.candidates.space.tfidf_matrix.shape[0] == 80
        assert np.array_equal(reopened_study.candidates.space.values, study.candidates.space.values)


@pytest.mark.slow
@pytest.mark.parametrize("corruption", ["truncated", "indices out of range", "object dtype"])
def test_corrupt_text_features_are_recomputed(corruption):
    frame = make_papers(30)[0]
    original = load_candidates(frame)
    chunk = serialize_text_features(original)[0]
    arrays = dict(np.load(io.BytesIO(chunk[len(TEXT_CHUNK_MAGIC) :])))
    if corruption == "object dtype":
        arrays["indices"] = arrays["indices"].astype(object)
    else:
        arrays["indices"] = arrays["indices"] + 10**8
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    payload = buffer.getvalue()
    if corruption == "truncated":
        payload = payload[:500]
    restored = load_candidates(frame)
    restore_text_features(restored, [TEXT_CHUNK_MAGIC + payload])
    assert np.array_equal(restored.space.values, original.space.values)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "line_ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_ris_records_become_rows_with_column_roles(tmp_path, encoding, line_ending):
    path = tmp_path / "papers.txt"
    path.write_bytes(RIS.replace("\n", line_ending).encode(encoding))
    candidates = load_candidates(path)
    assert candidates.cells.select("title", "abstract", "keywords", "authors", "year").rows() == [
        ("Café au lait", "The first line and the second.", None, "Doe, J.; Roe, R.", "2006"),
        ("Tea", "Another abstract.", "leaves; water", None, None),
    ]
    assert [column.name for column in candidates.text_columns] == ["title", "abstract", "keywords"]
    assert {column.role for column in candidates.columns if column.name in ("doi", "link")} == {"identifier"}
    assert candidates.columns[-1].name == "SP"
    assert candidates.columns[-1].role == "ignored"
    candidates_with_year = load_candidates(path, Roles(inputs=("year",)))
    assert [column.name for column in candidates_with_year.tabular_columns] == ["year"]


@pytest.mark.parametrize(("text", "record_number"), [(RIS[:-6], 2), (RIS.replace("ER  -\n", "", 1), 1)])
def test_ris_record_without_an_end_tag_is_rejected(tmp_path, text, record_number):
    path = tmp_path / "papers.ris"
    path.write_text(text, "utf-8")
    with pytest.raises(LabelerError, match=f"Record {record_number} of the RIS file has no line 'ER"):
        read_table(path)
