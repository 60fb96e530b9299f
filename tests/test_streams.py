"""What commands print: its encoding, a reader that goes away, and commands that can be pasted."""

import json
import os
import subprocess
import sys

import pytest

from rlgraph import errors

COMMAND = [sys.executable, "-m", "rlgraph"]
CHATTY = """
from gymnasium.envs.classic_control import CartPoleEnv

class Chatty(CartPoleEnv):
    def step(self, action):
        print("a step", flush=True)
        return super().step(action)
"""


def test_training_goes_on_when_nothing_reads_its_output(tmp_path):
    (tmp_path / "chatty.py").write_text(CHATTY)
    (tmp_path / "spec.yaml").write_text(
        "env: {id: chatty.py:Chatty, copies: 1}\nalgorithm: a2c\ntrain: {steps: 200}\n"
        "evaluate: false\n"
    )
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "train", tmp_path / "spec.yaml", "--out", tmp_path / "run"]
    status = subprocess.run(command, stdout=writing, stderr=writing).returncode
    os.close(writing)
    assert status == 0
    assert json.loads((tmp_path / "run/summary.json").read_text())["steps"] >= 200


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_that_is_lost_to_a_full_disk_is_a_failure():
    with open("/dev/full", "w") as full:
        assert subprocess.run([*COMMAND, "new"], stdout=full, stderr=subprocess.PIPE).returncode


def test_redirected_output_is_utf_8_under_a_windows_code_page():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    listing = subprocess.run([*COMMAND, "new"], env=environment, capture_output=True, check=True)
    assert "TD(λ)" in listing.stdout.decode("utf-8")
    refusal = subprocess.run([*COMMAND, "new", "λ"], env=environment, capture_output=True)
    assert "'λ'" in refusal.stderr.decode("utf-8")


@pytest.mark.parametrize("word", ["runs/a", "my runs/it's", "a&b (1)", 'say "x"', "ü;1"])
def test_a_quoted_word_comes_through_the_shell_whole(word):
    program = errors.quoted("import sys; print(ascii(sys.argv[1:]))")
    line = f"{errors.quoted(sys.executable)} -c {program} {errors.quoted(word)}"
    assert subprocess.check_output(line, shell=True, text=True).strip() == ascii([word])


def test_windows_gets_double_quotes_and_only_where_needed(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert errors.quoted(r"C:\runs\a-1") == r"C:\runs\a-1"
    assert errors.quoted(r"my runs\a&b") == r'"my runs\a&b"'
    assert errors.quoted("my runs\\") == r'"my runs\\"'
