"""Scenarios that change a study, and commands that read only a table.

In a script, @ is the study; a line with the prefix "!" must fail, and one with "?" may be refused.
"""

from functools import partial
from pathlib import Path

import polars as pl
from behavior_recorder import STUDY_PATH, Recorder
from behavior_studies import GRID, SPACE, answer_questions, compute_outcomes, record_results

from labeler import CannotWork, Factors, Study

SUMMARY = """
    status @
    history @
    export @ --out export.csv --authors
"""
SCRIPTS = {
    "corrections": """
        init cakes.csv --study @ --goal taste:max --goal cost:min --instructions guide.txt --start kmeans
        ask @ -n 3
        release @
        tell @ 17 taste=7 cost=2,4
        !tell @ 17 taste=8 cost=2
        !tell @ 18 taste=nan
        tell @ 17 taste=9 cost=2.4 --again
        tell @ 17 taste=8 --fix --note misread
        tell @ 40 taste=5
        tell @ 40 cost=3.1
        tell @ 41 taste=2 cost=5
        tell @ 52 --infeasible --note splits
        tell @ 53 --failed
        skip @ 54
        skip @ 55 --never
        skip @ 56 --never
        undo @
        void @ 41
        note @ 17 sank in the middle
        skip @ --never --where 'flour=rye and eggs>3'
        ask @ -n 4 --same oven_c --where flour=wheat,spelt --json
        set @ --allow 'flour=rye and eggs>3'
        set @ --budget 60 --strategy sway3
        set @ --goal taste:max:weight=2 --goal cost:at-most=3
        cluster @ --method kmeans -k 3
        name @ 2 'rye cakes'
        export @ --out export.xlsx
        export @ --out export.parquet
        !export @ --out export.xlsx
        init export.parquet --goal taste:max --goal cost:min
        copy @ copy.labels.db
        history @ --json
        report @ --out report.html
    """,
    "priors": """
        init priced.csv --study @ --goal taste:max --goal cost:min
        tell @ 30 cost=1.5 --fix
        ask @ -n 2
        add @ measured.csv --background
        undo @
        add @ measured.csv --background
        ask @ -n 4
        export @ --background --out background.csv
        add @ measured.csv
        add @ measured.csv
        ask @ -n 6
    """,
    "comparisons": """
        init cakes.csv --study @ --compare
        prefer @ 17 42
        prefer @ 17 8 --tie
        prefer @ 3 4 --unsure
        prefer @ 42 17 --fix
        prefer @ 5 6
        undo @
        !tell @ 3 taste=4
        ask @ -n 2 --out pairs.csv
    """,
    "classes": """
        init cakes.csv --study @ --goal kind:class
        tell @ 1 sponge
        tell @ 2 loaf
        tell @ 3 bun
        undo @
        set @ --class tart
        tell @ 4 tart
        set @ --rename loaf=bread --rename tart=sponge
        undo @
        set @ --rename loaf=bread
        tell @ 5 loaf
        ask @ --check -n 3
    """,
    "disputes": """
        init cakes.csv --study @ --goal kind:class=sponge,loaf --overlap 100% --by ana
        tell @ 17 sponge --by ana
        tell @ 18 loaf --by ana
        tell @ 19 loaf --by ana
        status @ --by ben
        history @ --by ben
        ask @ -n 2 --by ben
        tell @ 17 loaf --by ben
        tell @ 18 loaf --by ben
        tell @ 19 sponge --by ben
        agreement @
        agreement @ --json
        ask @ --by cy
        release @ --holder cy
        tell @ 17 sponge --settle
        set @ --overlap 0
        report @ --out report.html
    """,
    "factors": f"""
        init --study @ {GRID} --goal taste:max
        ask @ -n 6 --same oven_c --out plate.csv
        tell @ 1 taste=6 oven_c=155
        tell @ new taste=4 flour=rye sugar_g=120 oven_c=170
        !tell @ 2 taste=6 oven_c=1500
        set @ --factor flour=wheat,rye,spelt,oat --factor oven_c=150..230:20
        set @ --factor stir=200..400:200 --so-far stir=400
        set @ --forbid 'flour=oat and oven_c>200'
        ask @ -n 9
    """,
}
TABLE_SCRIPTS = {
    "peek": """
        peek cakes.csv
        peek cakes.csv --json --goal taste:max --symbolic eggs --ignore minutes
        peek papers.csv
        peek leaves.csv --json
        peek european.csv
        peek european.csv --json
        !peek missing.csv
        !init cakes.csv --goal egs:max
        !init --study @ --factor temp=90-120 --goal taste:max
        tree priced.csv --goal cost:min --markdown
        tree priced.csv --goal cost:min --row 5
        demo best --budget 6
    """,
    "cluster": "\n".join(
        f"cluster leaves.csv --method {method} -k 3 {option}"
        for method in ("poles", "kmeans", "cure", "stream")
        for option in (f"--out {method}.csv", "--json")
    )
    + "\ncluster cakes.csv --method kmeans -k 2..4\ncluster abstracts.csv --place abstracts.csv",
    "simulate": "\n".join(
        f"simulate {arguments} --budget 6 --repeats 2 --workers 1 {option}"
        for arguments in (
            "measured.csv --goal taste:max --ignore cost",
            "measured.csv --goal taste:max --goal cost:min --strategy guided --noise 10 --crash 20 --flaky 5",
            "leaves.csv",
            "measured.csv --goal taste:learn --holdout --strategy guided",
            "papers.csv --goal relevant:find --batch 2 --strategy guided",
        )
        for option in ("", "--json")
    ),
}
PROGRAM = """
import json, sys
sugar = json.load(sys.stdin)["sugar_g"]
if sugar == 300:
    sys.exit("too sweet")
print(json.dumps({"infeasible": True} if sugar == 100 else {"taste": sugar / 50, "batch": "a"}))
"""


def record_script(recorder, script):
    """Record script, and then the state of its study."""
    recorder.run_script(script + SUMMARY)


def record_team(recorder, goal):
    """Record two authors who take turns, and whose numeric answers differ."""
    recorder.run_command(f"init cakes.csv --study @ --goal '{goal}' --overlap 50%")
    for author in ("ana", "ben", "ana", "ben"):
        answer_questions(recorder, 4, is_noisy=author == "ben", author=author)
    recorder.run_script("agreement @\nagreement @ --json" + SUMMARY)


def record_worksheets(recorder):
    """Record worksheets of a searched space going out and coming back."""
    recorder.run_command(f"init --study @ {SPACE} --goal taste:max")
    recorder.run_command("ask @ -n 8 --same oven_c --out sheet.csv")
    sheet = pl.read_csv("sheet.csv", infer_schema=False)
    filled = sheet.with_columns(
        taste=pl.Series(["7", "5", "6.5", "3", None, None, None, "8"]),
        labeler_status=pl.Series([None, None, None, None, "failed", "cannot work", "later", None]),
        conversion=pl.Series(range(8)),
    )
    filled.reverse().write_csv("filled.csv")
    recorder.run_command("tell @ --from filled.csv")
    recorder.run_command("tell @ --from filled.csv")
    recorder.run_command("ask @ -n 4 --same flour --out sheet.xlsx")
    recorder.run_script("set @ --goal taste:max --goal conversion:max" + SUMMARY)
    recorder.run_script("tree @\neffects @")


def record_run(recorder):
    """Record a program and then plain prompts as the source of answers."""
    Path("program.py").write_text(PROGRAM)
    recorder.run_command(f"init --study @ {GRID} --goal taste:max --budget 7")
    recorder.run_command("run @ -- python3 -S program.py")
    recorder.run_command("set @ --budget 12")
    recorder.run_command("label @", "4\nlater\nmany\n5\nundo\ncannot work\nquit\n")
    recorder.run_script(SUMMARY)


def measure_taste(inputs):
    """Return taste, or raise each kind of failure in one region."""
    if inputs["oven_c"] > 200:
        raise CannotWork("it burns")
    if inputs["sugar_g"] > 280:
        raise ValueError("too sweet")
    return compute_outcomes(inputs)["taste"]


def record_optimize(recorder):
    """Record Study.optimize on Factors, with failures."""
    factors = Factors({"flour": ["wheat", "rye"], "sugar_g": "100..300", "oven_c": "150..210:5"})
    with Study.create(STUDY_PATH, factors, goals={"taste": "max"}, budget=12) as study:
        summary = study.optimize(measure_taste)
        recorder.write_attributes("summary", summary, "stopped")
        recorder.write_text(study.tree().text(80))
    record_results(recorder)
    recorder.run_script(SUMMARY)


def build_scenarios():
    """Return this module's scenarios by name."""
    return {
        **{f"edit_{name}": partial(record_script, script=script) for name, script in SCRIPTS.items()},
        **{
            f"table_{name}": partial(Recorder.run_script, script=text) for name, text in TABLE_SCRIPTS.items()
        },
        "edit_team_number": partial(record_team, goal="taste:max"),
        "edit_team_words": partial(record_team, goal="verdict:bad<ok<good"),
        "edit_worksheets": record_worksheets,
        "run_command": record_run,
        "run_optimize": record_optimize,
    }
