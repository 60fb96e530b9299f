"""Measures rlgraph's speed beside its peers, and writes docs/speed.md. Linux only."""

import argparse
import json
import os
import platform
import re
import sys
import tempfile
import time
from pathlib import Path

from .processes import Bench, BenchmarkError
from .report import write_report
from .sections import SECTIONS
from .trainers import TRAINERS
from .workloads import ROOT


def parse_arguments() -> argparse.Namespace:
    names = [name for section, (_, entries) in SECTIONS.items() for name in (section, *entries)]
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    add = parser.add_argument
    add("--peers", type=Path, metavar="VENV", help="a virtual environment with peers.txt installed")
    add(
        "--only",
        nargs="+",
        choices=[*names, "report"],
        default=list(SECTIONS),
        metavar="NAME",
        help=f"sections or entries to measure ({', '.join(names)}); 'report' measures nothing",
    )
    add(
        "--trainers",
        nargs="+",
        choices=TRAINERS,
        help="run only these, and save nothing: a ratio counts only within one run",
    )
    add("--rounds", type=int, default=5, help="timed windows a trainer (default: %(default)s)")
    add("--window", type=float, default=1.5, help="seconds a window (default: %(default)s)")
    add("--docs", type=Path, default=ROOT / "docs", help="where the data, chart and page go")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.window > 0:
        parser.error("--rounds and --window must be positive")
    needs_peers = arguments.only != ["report"] and arguments.trainers != ["rlgraph"]
    if needs_peers and not (arguments.peers and (arguments.peers / "bin" / "python").exists()):
        parser.error("--peers must name a virtual environment with tools/benchmark/peers.txt")
    return arguments


def describe(bench: Bench) -> dict:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    family = re.findall(r"cpu family\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": f"{processors[0]}, family {family[0]}" if family else platform.machine(),
        "cores": len(bench.cores),
        "python": platform.python_version(),
        "rounds": bench.rounds,
        "window": bench.window,
    }


def note_machine(data: dict, entry: str, setup: dict, everything: bool) -> None:
    """A partial run on another processor must not relabel the figures that it leaves alone."""
    elsewhere = data.setdefault("elsewhere", {})
    if everything or data.get("setup", setup)["processor"] == setup["processor"]:
        data["setup"] = setup
        elsewhere.pop(entry, None)
    else:
        elsewhere[entry] = setup["processor"]


def main() -> int:
    arguments = parse_arguments()
    path = arguments.docs / "data" / "speed.json"
    data = json.loads(path.read_text()) if path.exists() else {}
    saving, failures = arguments.trainers is None, 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            peers=(arguments.peers or Path()).absolute(),
            scratch=Path(scratch),
            cores=sorted(os.sched_getaffinity(0)),
            trainers=arguments.trainers or list(TRAINERS),
            rounds=arguments.rounds,
            window=arguments.window,
        )
        for section, (measure, entries) in SECTIONS.items():
            for entry in entries:
                if not {section, entry} & set(arguments.only):
                    continue
                start = time.monotonic()
                try:
                    result = measure(bench, entry)
                except BenchmarkError as error:
                    print(f"{entry} failed: {error}", file=sys.stderr)
                    failures += 1
                    continue
                result = json.loads(json.dumps(result), parse_float=lambda x: round(float(x), 3))
                print(f"{entry} ({time.monotonic() - start:.0f} s): {result}", flush=True)
                if saving:
                    note_machine(data, entry, describe(bench), arguments.only == list(SECTIONS))
                    data.setdefault(section, {})[entry] = result
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(json.dumps(data, indent=1) + "\n")
    if saving:
        if not data:
            sys.exit(f"There are no results in {path} to report.")
        write_report(data, arguments.docs)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
