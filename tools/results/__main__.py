"""Train and score the entries that have no current measurement, then write docs/results.md."""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib.util import find_spec
from typing import Any

from .entry import Baseline, read, write
from .measure import fingerprint, measure
from .page import ENTRIES, write_page


def due(name: str, force: bool) -> Iterator[int | None]:
    """The seeds to train; a baseline has just None."""
    entry, stored = ENTRIES[name], {} if force else read(name)
    if isinstance(entry, Baseline):
        yield from [] if stored else [None]
    elif entry.package and not find_spec(entry.package):
        print(f"{name} is skipped, as {entry.package} is not installed")
    else:
        spec = fingerprint(entry)
        yield from (x for x in entry.seeds if stored.get(str(x), {}).get("spec") != spec)


def work(name: str, seed: int | None) -> dict[str, Any]:
    entry = ENTRIES[name]
    return entry.measure() if isinstance(entry, Baseline) else measure(entry, seed)


def save(name: str, seed: int | None, record: dict[str, Any]) -> str:
    if seed is None:
        write(name, record)
        return f"{name}: {record}"
    current = {key: run for key, run in read(name).items() if run["spec"] == record["spec"]}
    write(name, current | {str(seed): record})
    cost = f"{record['steps']:,} steps, {record['seconds']:.1f} s"
    return f"{name}, seed {seed}: {record['score']:.4g} ({cost})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.results", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=ENTRIES,
        metavar="NAME",
        help=f"measure these, and leave the page as it is: {', '.join(ENTRIES)}",
    )
    parser.add_argument("--jobs", type=int, default=1, help="how many runs at once")
    parser.add_argument("--force", action="store_true", help="measure again what is current")
    parser.add_argument("--page", action="store_true", help="only write the page")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")

    names = [] if options.page else options.only or ENTRIES
    tasks = [(name, seed) for name in names for seed in due(name, options.force)]
    failed = False
    with ProcessPoolExecutor(options.jobs) as pool:
        futures = {pool.submit(work, *task): task for task in tasks}
        try:
            for future in as_completed(futures):
                if error := future.exception():  # The other runs are still worth having.
                    failed = True
                    print(f"{futures[future]} failed: {error!r}", flush=True)
                else:
                    print(save(*futures[future], future.result()), flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    if failed:
        parser.exit(1)
    if options.page or not options.only:
        write_page()


if __name__ == "__main__":
    main()
