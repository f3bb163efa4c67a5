"""A write that is retried after a connection failure is saved exactly once."""

from functools import partial

import polars as pl
import pytest

from labeler import StorageError, Study
from labeler.storage import postgres_connection
from tests.support.reactions import label_rows

pytestmark = pytest.mark.slow

ANSWER_SENDERS = {
    "label": lambda study: study.tell(100, {"yield": 5}),
    "replicate": lambda study: study.tell(1, {"yield": 5}, again=True),
    "fix": lambda study: study.tell(1, {"yield": 6}, fix=True),
    "failed": lambda study: study.tell(100, failed=True),
    "later": lambda study: study.skip(100),
    "note": lambda study: study.note(1, "cloudy"),
    "void": lambda study: study.void(1),
    "undo": lambda study: study.undo(),
    "comparison": lambda study: study.prefer(1, 2),
}


def create_proxied_study(proxy, compare=False):
    study = Study.create(proxy.study_url, "reactions.csv", () if compare else ["yield:max"], compare=compare)
    for row in (1, 2):
        if compare:
            study.prefer(row, row + 1)
        else:
            study.tell(row, {"yield": 5})
    return study


def assert_fails_on_dropped_message(proxy, dropped_message, send_request):
    proxy.message_to_drop = dropped_message
    with pytest.raises(StorageError, match="send the same again"):
        send_request()


@pytest.mark.parametrize("dropped_message", ["commit", "acknowledgement"])
@pytest.mark.parametrize("kind", ANSWER_SENDERS)
def test_retried_answer_is_saved_once(proxy, kind, dropped_message):
    with create_proxied_study(proxy, compare=kind == "comparison") as study:
        for _ in range(2):
            assert_fails_on_dropped_message(proxy, dropped_message, lambda: ANSWER_SENDERS[kind](study))
        expected_entry_count = 3 if dropped_message == "acknowledgement" else 2
        assert len(study.history()) == expected_entry_count
        entry = ANSWER_SENDERS[kind](study)
        assert entry.kind == kind
        assert study.history()[2:] == [entry]


@pytest.mark.parametrize("dropped_message", ["commit", "acknowledgement"])
def test_retried_record_and_advance_is_saved_once(proxy, dropped_message):
    with create_proxied_study(proxy) as study:
        (question,) = study.ask()

        def send_request():
            return study.record_and_advance(lambda: study.tell(question.row, {"yield": 7}), study.ask)

        assert_fails_on_dropped_message(proxy, dropped_message, send_request)
        entry, next_questions = send_request()
        assert study.history()[2:] == [entry]
        assert study.status().open == next_questions
        assert study.spent == 3
        assert next_questions[0].row != question.row


def test_record_and_advance_rolls_back_on_disconnect(proxy):
    with create_proxied_study(proxy) as study:

        def disconnect_and_ask():
            proxy.drop_connections()
            return study.ask()

        with pytest.raises(StorageError, match="was lost"):
            study.record_and_advance(lambda: study.tell(9, {"yield": 7}), disconnect_and_ask)
        assert study.spent == 2
        study.record_and_advance(lambda: study.tell(9, {"yield": 7}), study.ask)
        assert study.spent == 3


def test_repeated_command_is_deduplicated_once_then_adds_replicate(proxy, run_labeler):
    with create_proxied_study(proxy) as study:
        command = ("tell", proxy.study_url, 1, "yield=5", "--again")
        proxy.message_to_drop = "acknowledgement"
        for expected_exit_code, expected_replicates in [(1, 2), (0, 2), (0, 3)]:
            assert run_labeler(*command).exit_code == expected_exit_code
            assert study.result(1).replicates == expected_replicates


def test_other_authors_entry_with_same_number_is_not_deduplicated(proxy):
    with create_proxied_study(proxy) as study:
        assert_fails_on_dropped_message(proxy, "commit", lambda: ANSWER_SENDERS["replicate"](study))
        study.tell(1, {"yield": 5}, again=True, by="ben")
        ANSWER_SENDERS["replicate"](study)
        assert study.result(1).replicates == 3


def test_retry_is_deduplicated_after_intervening_answer(proxy):
    with create_proxied_study(proxy) as study:
        assert_fails_on_dropped_message(proxy, "acknowledgement", lambda: ANSWER_SENDERS["replicate"](study))
        study.tell(50, {"yield": 1})
        ANSWER_SENDERS["replicate"](study)
        assert study.result(1).replicates == 2


def test_call_is_not_deduplicated_after_author_changes_its_target(proxy):
    with create_proxied_study(proxy) as study:
        assert_fails_on_dropped_message(proxy, "acknowledgement", study.undo)
        study.tell(50, {"yield": 1})
        assert study.undo().row == 50
        assert_fails_on_dropped_message(proxy, "acknowledgement", lambda: ANSWER_SENDERS["label"](study))
        study.undo()
        ANSWER_SENDERS["label"](study)
        assert study.result(100).state == "labelled"


@pytest.mark.parametrize("again", [False, True])
def test_retried_worksheet_import_is_saved_once(proxy, again):
    with create_proxied_study(proxy) as study:
        study.write_sheet("sheet.csv", 3)
        sheet = pl.read_csv("sheet.csv").with_columns(pl.lit(7).alias("yield"))
        assert_fails_on_dropped_message(
            proxy, "acknowledgement", lambda: study.read_sheet(sheet, again=again)
        )
        study.read_sheet(sheet, again=again)
        assert study.spent == 5


def test_retried_add_is_saved_once(proxy):
    table = pl.DataFrame({"solvent": ["water", "oil"], "temperature": 20, "catalyst": 1, "yield": [3, 4]})
    with create_proxied_study(proxy) as study:
        assert_fails_on_dropped_message(proxy, "acknowledgement", lambda: study.add(table))
        study.add(table)
        assert study.settings.candidate_count == 181
        assert study.result(1).replicates == 2
        assert study.result(181).replicates == 1


def test_retried_second_opinion_with_new_class_is_saved_once(proxy):
    with Study.create(proxy.study_url, "reactions.csv", ["kind:class"], overlap=1.0, by="ana") as study:
        row = study.ask()[0].row
        for author, kind in (("ana", "oak"), ("ben", "elm")):
            assert study.ask(by=author)[0].row == row
            send_request = partial(study.tell, row, {"kind": kind}, by=author)
            assert_fails_on_dropped_message(proxy, "acknowledgement", send_request)
            assert send_request().outcomes == {"kind": kind}
        assert study.spent == 2
        assert study.result(row).state == "disputed"


def test_idle_connection_reconnects_transparently(proxy):
    with create_proxied_study(proxy) as study:
        proxy.drop_connections()
        assert len(label_rows(study, 1)) == 1


@pytest.mark.parametrize("fault", ["is_down", "is_unresponsive"])
def test_study_recovers_after_server_outage(proxy, fault, monkeypatch):
    with create_proxied_study(proxy) as study:
        with monkeypatch.context() as patch:
            patch.setattr(postgres_connection, "RESPONSE_TIMEOUT_SECONDS", 0.2)
            patch.setattr(proxy, fault, True)
            if fault == "is_down":
                proxy.drop_connections()
            with pytest.raises(StorageError, match="try again"):
                ANSWER_SENDERS["label"](study)
        ANSWER_SENDERS["label"](study)
        assert study.spent == 3
