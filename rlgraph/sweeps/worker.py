"""The process that trains and scores trials, one after another: `python -m rlgraph.sweeps.worker`.

Standard input gives the sweep's parcel, and then a request on each line. It answers each with one
line of standard output, both JSON. When its input closes, it saves a checkpoint and ends.
"""

import base64
import json
import logging
import os
import pickle
import queue
import signal
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TextIO

from rlgraph.errors import RunError, UsageError
from rlgraph.streams import prepare_streams
from rlgraph.sweeps.trial import Outcome

GRACE = 10  # seconds for the checkpoint; an environment may hang
PATIENCE = 600  # seconds without a request; on a cluster, the sweep may have been killed


def run_trial(
    spec: dict[str, Any], folder: str, checkpoint: str, episodes: int | None, afresh: bool
) -> Outcome:
    from rlgraph.api.train import train
    from rlgraph.training.checkpoint import LAST, Checkpoint
    from rlgraph.training.evaluation import evaluate

    resume = not afresh and Path(folder, LAST).exists()
    try:
        run = train(spec, folder, resume=resume, overwrite=not resume, curves=False)
        metric = Checkpoint.find(folder, checkpoint).experiment().metric
        # Even if no episode ends here, those of other trials may, so each gives its return.
        overrides = {} if metric else {"evaluate.metric": "return"}
        # All trials meet the same episodes, which played no part in choosing a checkpoint.
        scores = evaluate(folder, episodes, checkpoint=checkpoint, overrides=overrides)
    except (RunError, UsageError) as error:
        return Outcome(error=str(error).replace(folder + os.sep, ""))
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")
    by_step = scores.horizon.endless and not metric
    return Outcome(
        score=scores.mean,
        steps=run.summary["steps"],
        note=scores.note(),
        reward_per_step=float(scores.each("reward_per_step").mean()) if by_step else None,
    )


def _answer(request: dict[str, Any], parcel: Any) -> Outcome:
    with ExitStack() as opened:
        try:
            if parcel:
                opened.enter_context(parcel.opened())
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            return Outcome(error=f"a worker cannot load what the program sent it ({problem})")
        return run_trial(**request)


def _listen(lines: TextIO, requests: queue.SimpleQueue) -> None:
    for line in lines:
        requests.put(line)
    signal.raise_signal(signal.SIGTERM)
    requests.put(None)
    time.sleep(GRACE)
    os._exit(1)


def main() -> None:
    # An environment may read and print, so the conversation moves to descriptors of its own.
    lines, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    prepare_streams()
    logging.getLogger("rlgraph").setLevel(logging.ERROR)
    requests: queue.SimpleQueue = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(lines, requests), daemon=True).start()
    with suppress(KeyboardInterrupt, BrokenPipeError, queue.Empty):
        packed = requests.get(timeout=PATIENCE)
        parcel = packed and pickle.loads(base64.b64decode(packed))
        while packed and (request := requests.get(timeout=PATIENCE)):
            print(json.dumps(vars(_answer(json.loads(request), parcel))), file=answers, flush=True)


if __name__ == "__main__":
    main()
