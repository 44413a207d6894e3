"""The completion scripts, in the shells that read them."""

import subprocess

import pytest

from harness.reader import readers_environment

BASH = """
source <(carril completions bash)
COMP_WORDS=(carril "$@") COMP_CWORD=$#
_carril carril "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("top", "topic"),
        ("topic add", "add-partitions"),
        ("group reset-offsets --to-e", "--to-earliest"),
        ("group list --sort l", "lag"),
    ],
)
def test_bash_completes_commands_flags_and_values(typed, completed):
    command = ["bash", "-c", BASH, "bash", *typed.split()]
    assert subprocess.check_output(command, env=readers_environment()).decode() == f"{completed}\n"
