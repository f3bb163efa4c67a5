"""The plain prompts, which replace the screen when the input is not a terminal."""


def test_help_repeats_the_instructions_in_a_comparing_study(create_study, run_labeler):
    study = create_study(goals=[], compare=True, instructions="Prefer the cheaper run.")
    result = run_labeler("label", study.path, stdin="help\nquit\n")
    assert "Prefer the cheaper run." in result.stderr
