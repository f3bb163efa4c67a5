"""The command functions, in one module for each command or group of related commands.

A function has the name of its command, and Cyclopts prints its docstring as `--help`. A module is imported
only when one of its commands runs, and may import any other package of `labeler`.
"""
