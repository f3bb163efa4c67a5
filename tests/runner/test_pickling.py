"""Pickling of a function from `__main__`, which `optimize` needs to enforce a timeout."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

OPTIMIZE_SOURCE = """
from labeler import Study

study = Study.create(None, "reactions.csv", ["yield:max"], budget=1)
study.optimize(measure, timeout=120)
print(study.best().outcomes["yield"])
"""
ANNOTATED_FUNCTION_SOURCE = """
import dataclasses, functools
from typing import TYPE_CHECKING, NamedTuple, TypedDict

if TYPE_CHECKING:
    from absent import Tensor

@dataclasses.dataclass
class Model:
    weights: list[Tensor]

    def add(self, offset: Tensor | None) -> Tensor:
        return sum(self.weights) + offset

class Pair(NamedTuple):
    left: Tensor

class Result(TypedDict):
    score: Tensor

def decorate(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper

def count_down(count: functools.Absent) -> Tensor:
    return count and 1 + count_down(count - 1)

@decorate
def measure(inputs: Tensor, *, offset: Tensor = 2) -> Result:
    result = Result(score=Model([1, Pair(1).left]).add(offset))
    return result["score"] + count_down(3)
"""
LAZY_IMPORT_SOURCE = """
lazy import absent
lazy import statistics
lazy import xml.dom.minidom
lazy from fractions import Fraction

def parse(text):
    return [int(xml.dom.minidom.parseString(text).firstChild.getAttribute("b")) for _ in range(2)]

def measure(inputs: absent.Tensor):
    if not inputs:
        absent.report()
    return statistics.mean(parse('<a b="5"/>')) + float(Fraction(4, 2))
"""


def run_script(source):
    Path("script.py").write_text(source + OPTIMIZE_SOURCE)
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return float(result.stdout)


def test_function_with_type_checking_annotations_is_pickled(working_directory):
    assert run_script(ANNOTATED_FUNCTION_SOURCE) == 7


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports need Python 3.15")
def test_function_with_lazy_imports_is_pickled(working_directory):
    assert run_script(LAZY_IMPORT_SOURCE) == 7
