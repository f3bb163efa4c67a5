"""Scenarios that label seeded studies and read them, through the Python API, commands and the screen."""

import asyncio
import shlex
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import patch

from behavior_recorder import STUDY_PATH, TerminalBuffer
from textual.app import App

from labeler import Study

GRID = "--factor flour=wheat,rye,spelt --factor sugar_g=100..300:50 --factor oven_c=150..210:20"
SPACE = (
    "--factor flour=wheat,rye,spelt --factor sugar_g=100..300 --factor oven_c=150..210:int "
    "--factor 'yeast=0.01..1:log if flour=rye' --mix milk,water,oil=100:10 "
    "--forbid 'flour=spelt and oven_c>190'"
)
# The arguments of `labeler init` for each case.
CASES = {
    "best": "cakes.csv --goal taste:max",
    "goals": "cakes.csv --goal taste:max:weight=2 --goal cost:min --goal height:4..6",
    "limits": "cakes.csv --goal taste:max:at-least=5 --goal cost:at-most=4",
    "noisy": "cakes.csv --goal taste:max:noisy --goal cost:at-most=4",
    "words": "cakes.csv --goal 'verdict:bad<ok<good'",
    "compare": "cakes.csv --compare",
    "classes": "cakes.csv --goal kind:class",
    "number": "cakes.csv --goal taste:learn",
    "text": "abstracts.csv --goal topic:class=sleep,other",
    "find": "abstracts.csv --goal relevant:find --search 'caffeine sleep'",
    "grid": f"{GRID} --forbid 'flour=rye and oven_c>190' --goal taste:max",
    "space": f"{SPACE} --goal taste:max",
    "spacecompare": f"{SPACE} --compare",
    "spacefind": f"{SPACE} --goal sold:find",
}
STRATEGIES = ["guided", "sway3", "sway2", "sway"]
# These cases run fewer than all STRATEGIES.
CASE_STRATEGIES = {
    "classes": ["guided", "sway3"],
    "number": ["guided"],
    "text": ["guided"],
    "grid": ["guided", "sway3"],
    "space": ["guided", "sway3"],
    "spacecompare": ["guided"],
    "spacefind": ["guided"],
}
READING_CASES = ["goals", "compare", "classes", "number", "find"]
QUESTION_FIELDS = "row inputs written goals known reason again second_opinion check other other_inputs"
RESULT_FIELDS = "row inputs state outcomes replicates spread notes score allowed remarks"
# The keys that answer one question on the screen.
ANSWER_KEYS = {
    "best": ["7", "enter"],
    "compare": ["left"],
    "classes": ["1"],
    "number": ["7", "enter"],
    "find": ["y"],
}
SCREEN_SIZES = [(80, 24), (120, 40)]
POLL_SECONDS = 0.02
STABLE_POLL_COUNT = 3
SCREEN_TIMEOUT_SECONDS = 60


def compute_outcomes(inputs, step=0):
    """Return the outcome of every goal in CASES. A nonzero step adds reproducible noise to taste."""
    if "abstract" in inputs:
        is_match = "sleep" in inputs["abstract"]
        return {"topic": "sleep" if is_match else "other", "relevant": "yes" if is_match else "no"}
    sugar = inputs["sugar_g"]
    oven = inputs["oven_c"]
    noise = zlib.crc32(bytes(step)) % 100 / 50
    taste = 9 - abs(sugar - 170) / 30 - abs(oven - 180) / 15 + (inputs["flour"] == "rye") + noise
    return {
        "taste": round(taste, 2),
        "cost": round(sugar / 70 + oven / 150, 2),
        "height": round(oven / 35, 2),
        "verdict": ["bad", "ok", "good"][(taste > 5) + (taste > 7)],
        "kind": "sponge" if sugar > 210 else "loaf" if oven > 175 else "tart",
        "sold": "yes" if taste > 7.5 else "no",
    }


def answer_questions(recorder, count, *, is_noisy=False, author=None):
    """Answer up to count questions of the study at STUDY_PATH, and record each."""
    with Study.open(STUDY_PATH, by=author) as study:
        for step in range(1, count + 1):
            questions = study.ask()
            if not questions:
                recorder.write_json("no question", study.why_no_question())
                return
            question = questions[0]
            recorder.write_attributes("question", question, QUESTION_FIELDS)
            outcomes = compute_outcomes(question.inputs, step if is_noisy else 0)
            if question.other is None:
                study.tell(question.row, {goal: outcomes[goal] for goal in question.goals})
            elif outcomes["taste"] > compute_outcomes(question.other_inputs)["taste"]:
                study.prefer(question.row, question.other)
            else:
                study.prefer(question.other, question.row)


def record_results(recorder):
    """Record what the Python API reads from the study at STUDY_PATH."""
    with Study.open(STUDY_PATH) as study:
        recorder.write_json("status", study.status().to_dict())
        progress = study.progress()
        recorder.write_attributes("progress", progress, "advice can_stop p_value since_gain counts")
        if progress.estimate:
            recorder.write_attributes("estimate", progress.estimate, "value low high")
        for result in study.ranking(5):
            recorder.write_attributes("ranking", result, RESULT_FIELDS)
        recorder.write_json("non_dominated", [result.row for result in study.non_dominated()])


def record_picks(recorder, case, strategy):
    """Record a short run, with a final batch."""
    recorder.run_command(f"init {CASES[case]} --study @ --strategy {strategy} --seed 3 --budget 12")
    is_noisy = "noisy" in CASES[case]
    answer_questions(recorder, 9, is_noisy=is_noisy)
    with Study.open(STUDY_PATH) as study:
        recorder.write_json("batch", [(question.row, question.other) for question in study.ask(3)])
    record_results(recorder)


def record_reading(recorder, case):
    """Record every reading command, with no label and with many."""
    recorder.run_command(f"init {CASES[case]} --study @ --budget 40")
    source = shlex.split(CASES[case])[0]
    terms = "caffeine" if source == "abstracts.csv" else "flour=rye"
    for label_count in (0, 16):
        answer_questions(recorder, label_count)
        for command in ("status", "history", "tree", "effects", "review", "agreement"):
            recorder.run_command(f"?{command} @")
            recorder.run_command(f"?{command} @ --json")
        recorder.run_script(f"""
            ?find @ {terms} --limit 4
            ?find @ {terms} --limit 4 --json
            ?export @ --out export.csv --force
            ?predict @ {source} --out predictions.csv --force
            ?report @ --out report.html --force
            ?cluster @ --method poles -k 3
        """)
    recorder.run_command("cluster @ --json")


def get_screen_text(app):
    """Return the text that Textual draws."""
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips())


async def wait_until_idle(pilot, futures):
    """Return the screen's text once it is stable and all thread pool futures are done."""
    stable_count = 0
    previous_state = None
    async with asyncio.timeout(SCREEN_TIMEOUT_SECONDS):
        while stable_count < STABLE_POLL_COUNT:
            await asyncio.sleep(POLL_SECONDS)
            if len(pilot.app.screen_stack) < 2 or not all(future.done() for future in futures):
                stable_count = 0
                continue
            await pilot.pause(0)
            text = get_screen_text(pilot.app)
            state = (text, len(futures))
            stable_count = stable_count + 1 if state == previous_state else 0
            previous_state = state
    return text


def run_screen(recorder, line, size, keys):
    """Run a command that opens the screen, and record the screen after each key.

    Only Textual and the standard library are patched, so no internal name of labeler is needed.
    """
    futures = []
    original_submit = ThreadPoolExecutor.submit

    def submit_tracked(executor, *arguments, **options):
        future = original_submit(executor, *arguments, **options)
        futures.append(future)
        return future

    async def press_keys(app):
        async with app.run_test(size=size) as pilot:
            recorder.write_text(await wait_until_idle(pilot, futures))
            for key in keys:
                await pilot.press(key)
                recorder.write_text(f"--- after {key}")
                recorder.write_text(await wait_until_idle(pilot, futures))

    with (
        patch.object(App, "run", lambda app: asyncio.run(press_keys(app))),
        patch.object(ThreadPoolExecutor, "submit", submit_tracked),
    ):
        recorder.run_command(line, buffer_type=TerminalBuffer)


def record_screen(recorder, case, size):
    """Record the labelling screen, one answer, and the views: all for the case best, and otherwise F5."""
    recorder.run_command(f"init {CASES[case]} --study @ --budget 40")
    answer_questions(recorder, 10)
    view_numbers = range(1, 11) if case == "best" else [5]
    view_keys = [key for number in view_numbers for key in (f"f{number}", "escape")]
    run_screen(recorder, "label @", size, ANSWER_KEYS[case] + view_keys[:-1])


def record_setup_screen(recorder, size):
    """Record the setup screen of a new study, and its first question."""
    run_screen(recorder, "label cakes.csv --goal taste:rating", size, ["enter"])


def build_scenarios():
    """Return this module's scenarios by name."""
    scenarios = {}
    for case in CASES:
        for strategy in CASE_STRATEGIES.get(case, STRATEGIES):
            scenarios[f"pick_{case}_{strategy}"] = partial(record_picks, case=case, strategy=strategy)
    for case in READING_CASES:
        scenarios[f"read_{case}"] = partial(record_reading, case=case)
    for size in SCREEN_SIZES:
        suffix = "x".join(map(str, size))
        scenarios[f"screen_setup_{suffix}"] = partial(record_setup_screen, size=size)
        for case in ANSWER_KEYS:
            scenarios[f"screen_{case}_{suffix}"] = partial(record_screen, case=case, size=size)
    return scenarios
