"""Generated code is named from the program's perf map."""

import os
from pathlib import Path

import pytest

from harness import collapse, run
from recording import ENGINES, messages


def record_generated(build, way, *options):
    result = run(["mpisample", *options, build("generated_code.c"), way])
    Path(result.stdout.strip()).unlink()
    return result, collapse("--time", "cpu")


@pytest.mark.parametrize("engine", ENGINES)
def test_names_follow_the_map_and_outlive_it(build, engine):
    _, profile = record_generated(build, "own", "--engine", engine)
    assert profile.count("first code_[j]") > 20 and profile.count("second_[j]") > 20
    assert profile.count("[anonymous code]") == 0


def test_the_last_line_needs_no_newline(build):
    _, profile = record_generated(build, "unended")
    assert profile.count("second_[j]") > 0.7 * profile.total


@pytest.mark.parametrize("way", ["foreign", "link", "stale"])
def test_a_map_that_may_be_anothers_is_not_used(build, way):
    if way == "foreign" and os.geteuid() != 0:
        pytest.skip("giving a file away needs root")
    result, profile = record_generated(build, way)
    assert "_[j]" not in profile.text and profile.count("[anonymous code]") > 40
    assert sum("not a plain file of yours" in line for line in messages(result)) == (way != "stale")
