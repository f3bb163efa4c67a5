"""Writes studies in the current format for later releases to open: `python -m tests.storage.make_stored`."""

import json
from pathlib import Path

import polars as pl

from labeler import Factors, Study
from labeler.storage import schema
from tests.support.papers import make_papers
from tests.support.reactions import label_rows, make_reactions
from tests.support.snapshots import take_snapshot


def create_finding_study(path):
    table, is_relevant = make_papers(30, 5, abstract_length=30)
    study = Study.create(path, table, goals=["relevant:find"], text=["abstract"], search="trial", by="ana")
    for row in range(1, 9):
        study.tell(row, {"relevant": "yes" if is_relevant[row - 1] or row == 1 else "no"})
    return study


def create_team_study(path):
    study = Study.create(
        path, make_reactions(), goals=["kind:class"], overlap=1, instructions="Look twice.", by="ana"
    )
    for row, first_class, second_class in ((1, "oil", "oil"), (2, "crystal", "oil"), (3, "gel", "crystal")):
        study.tell(row, {"kind": first_class})
        study.tell(row, {"kind": second_class}, by="ben")
    study.tell(2, {"kind": "crystal"}, settle=True)
    study.set(rename={"gel": "foam"})
    study.tell(4, {"kind": "powder"})
    study.undo()
    return study


def create_factor_study(path):
    space = Factors(
        {"base": ["KOAc", "KOPiv", "CsF"], "temp": "90.0..120.0", "hours": "0.5..48.0", "dose": "0.0..1.0"}
    )
    study = Study.create(path, space, goals=["yield:max:noisy"], by="ana")
    background_columns = {"base": "KOAc", "temp": [95, 110], "hours": 2, "dose": 0.5, "yield": [10, 30]}
    study.add(pl.DataFrame(background_columns), background=True)
    study.skip(never=True, where="base=CsF")
    for value in range(6):
        study.tell(study.ask()[0].row, {"yield": value}, extras={"purity": 90 + value})
    study.tell(study.ask()[0].row, {"yield": 9}, inputs={"temp": 108})
    return study


def main():
    path = Path(__file__).parent / "stored" / f"{schema.REVISION}.db"
    study_factories = {
        "finding": create_finding_study,
        "team": create_team_study,
        "factors": create_factor_study,
    }
    for suffix, create_study in study_factories.items():
        study_path = path.with_stem(f"{path.stem}-{suffix}")
        with create_study(study_path) as study:
            study.ask()
            study_path.with_suffix(".json").write_text(json.dumps(take_snapshot(study)) + "\n")
    with Study.create(path, make_reactions(), goals=["yield:max", "cost:min"], budget=20, by="ana") as study:
        for value in (10, 12, 41):
            study.tell(1, {"yield": value, "cost": 2}, again=True)
        study.tell(1, {"yield": 14}, fix=True, note="cloudy")
        study.tell(2, infeasible=True)
        study.skip(3, never=True)
        study.tell(4, {"yield": 1, "cost": 1})
        study.void(4)
        measured_row = {"solvent": "water", "temperature": 5, "catalyst": 1, "yield": 6.5, "cost": 2}
        study.add(pl.DataFrame([measured_row]))
        study.cluster("poles", 2)
        study.name_group(1, "first")
        label_rows(study, 7)
        study.undo()


if __name__ == "__main__":
    main()
