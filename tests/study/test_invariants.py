"""Random operations by two authors on every aim and source of rows, checked against five invariants."""

import random
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

import polars as pl
import pytest

from labeler import Factors, LabelerError, Study
from labeler.core.strategies import BUILT_IN_STRATEGIES
from labeler.presentation.summary import format_exit_summary
from labeler.report import render_report

pytestmark = pytest.mark.slow

AUTHORS = ("ana", "ben")
GOAL_SETS = {
    "best": ["y:max"],
    "trade-off": ["y:max:noisy", "z:min"],
    "rating": ["stars:rating"],
    "classes": ["kind:class"],
    "number": ["y:learn"],
    "find": ["relevant:find"],
    "compare": [],
}
SOURCES = {
    "table": lambda: pl.DataFrame({"base": ["KOAc", "CsF"] * 7, "temp": range(50, 120, 5)}),
    "listed": lambda: Factors({"base": "KOAc,CsF", "temp": "50..115:5"}),
    "searched": lambda: Factors({"base": "KOAc,CsF", "temp": "50.0..115.0", "dose": "0.0..1.0"}),
}
STEP_COUNT = 45
FULL_CHECK_INTERVAL = 9


@dataclass
class LabelVersion:
    """The outcomes that a history entry sets on a label. `outcomes=None` voids the label."""

    entry_number: int
    outcomes: dict | None
    is_undone: bool = False
    former_classes: dict = field(default_factory=dict)


@dataclass
class Label:
    """The expected state of a label, with its versions in history order."""

    row: int
    author: str
    kind: str
    versions: list

    @property
    def outcomes(self):
        active_versions = [version for version in self.versions if not version.is_undone]
        if not active_versions or any(version.outcomes is None for version in active_versions):
            return None
        return {name: value for version in active_versions for name, value in version.outcomes.items()}


class TeamSimulation:
    """Applies random operations to the authors' `Study` objects and tracks the expected state."""

    def __init__(self, studies, rng):
        self.studies = studies
        self.rng = rng
        self.labels = {}
        self.renames = {}
        self.secrets = {}
        self.max_temp = 115
        self.banned_base = None
        self.is_forbidden = False

    def make_secret(self, author, row):
        """Return a number that no other answer has, so that a substring search detects a leak."""
        secret = self.rng.randrange(10**7, 10**8)
        self.secrets.setdefault((author, row), []).append(str(secret))
        return secret

    def make_outcomes(self, study, row):
        outcomes = {}
        for goal in self.rng.sample(study.settings.goals, self.rng.randint(1, len(study.settings.goals))):
            if goal.allows_new_classes and (not goal.words or self.rng.random() < 0.3):
                outcomes[goal.name] = f"class{self.make_secret(study.author, row)}"
            elif goal.allows_new_classes:
                outcomes[goal.name] = self.rng.choice(["oak", "ash"])
            elif goal.words:
                outcomes[goal.name] = self.rng.choice(goal.words)
            else:
                outcomes[goal.name] = self.make_secret(study.author, row)
        return outcomes

    def choose_row(self, study):
        rows = [label.row for label in self.labels.values()]
        if rows and self.rng.random() < 0.6:
            return self.rng.choice(rows)
        return self.rng.randint(1, max(study.settings.row_count, 1))

    def record_entry(self, entry):
        if entry.kind in ("label", "replicate", "opinion", "settlement", "infeasible"):
            version = LabelVersion(entry.number, dict(entry.outcomes))
            self.labels[entry.number] = Label(entry.row, entry.author, entry.kind, [version])
        elif entry.kind in ("fix", "rest", "void") and entry.target in self.labels:
            outcomes = None if entry.kind == "void" else dict(entry.outcomes)
            self.labels[entry.target].versions.append(LabelVersion(entry.number, outcomes))

    def get_versions(self):
        return [version for label in self.labels.values() for version in label.versions]

    def label_questions(self, study):
        for question in study.ask(self.rng.randint(1, 2)):
            result = study.result(question.row)
            assert not (result.state == "disputed" and study.author in result.opinions)
            if question.other:
                study.prefer(question.row, question.other, tie=self.rng.random() < 0.2)
            else:
                self.tell_outcomes(study, question.row)

    def tell_outcomes(self, study, row=None, **options):
        row = row or self.choose_row(study)
        outcomes = self.make_outcomes(study, row) if study.settings.goals else {"y": 1}
        entry = study.tell(row, outcomes, note=f"note{self.make_secret(study.author, row)}", **options)
        assert entry.kind != "settlement" or options.get("settle")
        self.record_entry(entry)

    def mark_infeasible(self, study):
        if study.settings.goals:
            self.record_entry(study.tell(self.choose_row(study), infeasible=True))

    def void_label(self, study):
        self.record_entry(study.void(self.choose_row(study)))

    def skip_row(self, study):
        study.skip(self.choose_row(study), never=self.rng.random() < 0.3)

    def undo_entry(self, study):
        entry = study.undo()
        if entry.text.endswith(f"(never, where base={self.banned_base})"):
            self.banned_base = None
        for version in self.get_versions():
            version.is_undone |= version.entry_number == entry.target
            if entry.target in self.renames and "kind" in (version.outcomes or {}):
                name = version.outcomes["kind"]
                restored = self.renames[entry.target].get(name, name)
                version.outcomes["kind"] = version.former_classes.get(entry.target, restored)

    def rename_classes(self, study):
        goals = study.settings.goals
        if not goals or not goals[0].allows_new_classes or len(goals[0].words) < 2:
            return
        first_class, second_class = self.rng.sample(goals[0].words, 2)
        new_name = f"{first_class}r"
        swap = {first_class: second_class, second_class: first_class}
        renames, inverse = self.rng.choice(
            [
                (swap, swap),
                ({first_class: second_class}, {}),
                ({first_class: new_name}, {new_name: first_class}),
            ]
        )
        study.set(rename=renames)
        # A hidden name that is assigned to another class becomes visible.
        for secrets in self.secrets.values():
            secrets[:] = [
                secret
                for secret in secrets
                if not any(secret in name for name in renames.values() if name != new_name)
            ]
        entry_number = study.history(1)[0].number
        self.renames[entry_number] = inverse
        for version in self.get_versions():
            if "kind" in (version.outcomes or {}):
                name = version.former_classes[entry_number] = version.outcomes["kind"]
                version.outcomes["kind"] = renames.get(name, name)

    def set_goals(self, study):
        study.set(goals=self.rng.choice([goals for goals in GOAL_SETS.values() if goals]))

    def set_plan(self, study):
        study.set(budget=self.rng.randint(10, 60), strategy=self.rng.choice(list(BUILT_IN_STRATEGIES)))

    def set_overlap(self, study):
        study.set(overlap=self.rng.choice([0, 1, 1]))

    def set_temperature_range(self, study):
        max_temp = self.rng.choice([80, 95, 115])
        study.set(
            factors={"temp": f"50.0..{max_temp}.0" if study.settings.is_searched else f"50..{max_temp}:5"}
        )
        self.max_temp = max_temp

    def toggle_forbidden_condition(self, study):
        study.set(**{"allow" if self.is_forbidden else "forbid": "base=KOAc and temp>70"})
        self.is_forbidden = not self.is_forbidden

    def exclude_base(self, study):
        if self.banned_base is None:
            study.skip(never=True, where="base=CsF")
            self.banned_base = "CsF"

    def add_row(self, study):
        cells = {"base": "KOAc", "temp": self.rng.randrange(51, 79)}
        if study.factors and "dose" in study.factors.factors_by_name:
            cells["dose"] = 0.5
        study.add(pl.DataFrame([cells]))

    def ask_with_options(self, study):
        study.ask(2, **self.rng.choice([{"check": True}, {"where": "temp<90"}, {"same": "base"}]))

    def submit_worksheet(self, study):
        questions = study.write_sheet("sheet.csv", 2, overwrite=True)
        if not questions or questions[0].other:
            return
        sheet = pl.read_csv("sheet.csv", infer_schema=False).to_dicts()
        for cells, question in zip(sheet, questions, strict=True):
            outcomes = self.make_outcomes(study, question.row)
            cells.update({name: str(outcomes[name]) for name in question.goals if name in outcomes})
        pl.DataFrame(sheet).write_csv("sheet.csv")
        last_number = max((entry.number for entry in study.history()), default=0)
        study.read_sheet("sheet.csv")
        for entry in study.history():
            if entry.number > last_number:
                self.record_entry(entry)
        assert study.read_sheet("sheet.csv").recorded_count == 0

    def get_hidden_secrets(self, reader):
        """Return the secrets of the rows that only the other author has answered, starting with a label."""
        if not self.studies[reader].settings.plan.overlap:
            return []
        secrets = []
        for (author, row), row_secrets in self.secrets.items():
            labels = [label for label in self.labels.values() if label.row == row]
            is_private = all(label.author == author and label.kind != "infeasible" for label in labels)
            has_active_label = any(label.kind == "label" and label.outcomes for label in labels)
            if author != reader and is_private and has_active_label:
                secrets += row_secrets
        return secrets

    def check_labels(self):
        for number, label in self.labels.items():
            if label.outcomes:
                with suppress(LabelerError):
                    assert self.studies[label.author].get_label_outcomes(number) == label.outcomes
                    continue
                # Only a hidden row raises `LabelerError`, and hiding requires a label by another author.
                assert any(
                    other_label.row == label.row and other_label.author != label.author
                    for other_label in self.labels.values()
                )

    def check_best_row(self, study):
        if best_row := study.best():
            base = best_row.inputs["base"]
            temp = best_row.inputs["temp"]
            assert base != self.banned_base
            assert temp <= self.max_temp
            assert not (self.is_forbidden and base == "KOAc" and temp > 70)

    def check_counts(self, study):
        status = study.status()
        states = study.export()["labeler_state"].to_list()
        assert status.labelled == len(study.ranking())
        assert status.labelled == states.count("labelled") + states.count("compared")
        assert len(status.disputed) == states.count("disputed")
        assert len(status.partial) == states.count("partial")
        assert status.labelled <= study.tree().root.count <= status.labelled + len(status.infeasible)
        assert status.counts == study.get_class_counts()
        assert status.counts == study.progress().counts
        if status.goals and status.goals[0].is_nominal:
            assert sum(status.counts.values()) == status.labelled
        with Study.open(study.path, by=study.author) as reopened:
            assert reopened.history() == study.history()
            assert reopened.settings.goals == study.settings.goals
            assert [result.outcomes for result in reopened.ranking()] == [
                result.outcomes for result in study.ranking()
            ]

    def check_hidden_answers(self, study, *, is_full):
        rows = sorted({label.row for label in self.labels.values()})
        visible_data = [study.settings, study.history(), *map(study.result, rows), study.why_no_question()]
        if is_full:
            visible_data += [
                study.status(),
                study.find(""),
                study.export(authors=True).to_dicts(),
                study.agreement(),
            ]
            visible_data += [study.tree().to_dict(), format_exit_summary(study, 200), render_report(study)]
        text = repr(visible_data)
        for secret in self.get_hidden_secrets(study.author):
            assert secret not in text, text[: text.index(secret) + 60][-400:]

    def run_steps(self):
        operations = [self.label_questions] * 8 + [
            self.tell_outcomes,
            self.undo_entry,
            self.rename_classes,
            self.submit_worksheet,
        ] * 2
        operations += [partial(self.tell_outcomes, **{option: True}) for option in ("fix", "again", "settle")]
        operations += [
            self.mark_infeasible,
            self.void_label,
            self.skip_row,
            self.add_row,
            self.ask_with_options,
            self.exclude_base,
        ]
        operations += [
            self.set_goals,
            self.set_plan,
            self.set_overlap,
            self.set_temperature_range,
            self.toggle_forbidden_condition,
        ]
        for step in range(1, STEP_COUNT + 1):
            # `LabelerError` is a valid result. Any other exception fails the test.
            with suppress(LabelerError):
                self.rng.choice(operations)(self.studies[self.rng.choice(AUTHORS)])
            is_full = step % FULL_CHECK_INTERVAL == 0
            self.check_labels()
            for study in self.studies.values():
                self.check_best_row(study)
                self.check_hidden_answers(study, is_full=is_full)
                if is_full:
                    self.check_counts(study)


def run_simulation(create_study, aim, source, seed):
    rng = random.Random(f"{aim} {source} {seed}")
    options = (
        {"goals": GOAL_SETS[aim], "overlap": rng.choice([0, 1, 1])} if GOAL_SETS[aim] else {"compare": True}
    )
    path = create_study(SOURCES[source](), budget=40, seed=seed, **options).path
    with ExitStack() as stack:
        simulation = TeamSimulation(
            {author: stack.enter_context(Study.open(path, by=author)) for author in AUTHORS}, rng
        )
        simulation.run_steps()
        assert simulation.studies["ana"].spent == simulation.studies["ben"].spent
        assert simulation.studies["ana"].spent > 0


@pytest.mark.file_only
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("aim", GOAL_SETS)
def test_invariants_hold_for_every_aim_and_source(create_study, aim, source):
    run_simulation(create_study, aim, source, seed=1)


def test_invariants_hold_on_each_backend(create_study):
    run_simulation(create_study, "classes", "table", seed=2)
