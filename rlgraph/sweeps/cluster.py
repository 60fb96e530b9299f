"""Runs trials on a Dask cluster.

Each task hands its trial to a child process, so a trial that crashes takes no Dask worker with it.
"""

import asyncio
import logging
import pickle
import shutil
import tempfile
import time
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlgraph.compiler.parcel import Parcel
from rlgraph.errors import RunError, UsageError, import_extra
from rlgraph.sweeps.bundle import Files, TrialBundle, input_paths, read_input, write_files
from rlgraph.sweeps.pool import WorkerPool
from rlgraph.sweeps.trial import Outcome, Trial
from rlgraph.sweeps.worker import GRACE

log = logging.getLogger("rlgraph")

NO_CERTIFICATES = (
    "Dask has no certificates to connect with; name their files in the environment variables "
    "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and "
    "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY, or in Dask's own configuration"
)
# On a Dask worker. A sweep has processes of its own, as they keep the modules that they import.
_pools: dict[str, WorkerPool] = {}


def _run(
    bundle: TrialBundle, sweep: str, parcel: Parcel | None, inputs: dict[str, Files]
) -> tuple[Outcome | None, Files]:
    from distributed import get_worker

    pool = _pools.get(sweep) or _pools.setdefault(sweep, WorkerPool(parcel))
    scratch = Path(get_worker().local_directory).resolve()
    if pool.closed:
        return None, {}
    with tempfile.TemporaryDirectory(dir=scratch) as place:
        trial = bundle.unpack(Path(place), scratch / sweep, inputs)
        return pool.run(trial), bundle.collect(trial)


async def _close(sweep: str, dask_worker: Any) -> None:
    await asyncio.to_thread(_pools.setdefault(sweep, WorkerPool()).close)
    shutil.rmtree(Path(dask_worker.local_directory, sweep), ignore_errors=True)


class DaskExecutor:
    def __init__(self, address: str, parcel: Parcel | None = None) -> None:
        self.description = f"on {address}"
        self._dask: Any = import_extra("distributed", "dask")
        self._sweep = uuid.uuid4().hex
        self._pending: dict[Any, Trial] = {}
        try:
            self._require_certificates(address)
            self._client = self._dask.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"--scheduler {address}: cannot connect: {error}") from None
        self._parcel = parcel and self._send(parcel)
        self._inputs: dict[str, Any] = {}  # by path
        if not self._client.nthreads():
            log.warning(f"The cluster at {address} has no workers yet; waiting for one.")

    def _send(self, value: Any) -> Any:
        """As a task's result it is sent once, and made again if the worker that holds it dies."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)

    def _require_certificates(self, address: str) -> None:
        if address.startswith(("tls://", "wss://")):
            security = self._dask.Security()
            if not security.get_connection_args("client")["ssl_context"]:
                raise UsageError(f"--scheduler {address}: {NO_CERTIFICATES}")

    def run(self, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Outcome]]:
        for trial in trials:
            bundle = TrialBundle.pack(trial)
            paths = input_paths(trial.spec)
            self._inputs |= {x: self._send(read_input(x)) for x in paths if x not in self._inputs}
            inputs = {path: self._inputs[path] for path in paths}
            future = self._client.submit(
                _run, bundle, self._sweep, self._parcel, inputs, pure=False
            )
            self._pending[future] = trial
        for future in self._dask.as_completed(list(self._pending), loop=self._client.loop):
            trial = self._pending[future]
            try:
                outcome = self._collect(future)
            except self._dask.KilledWorker:
                outcome = Outcome(error="each Dask worker that ran it died")
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
                advice = "Check that it runs, with this rlgraph; the same command continues."
                raise RunError(f"the cluster could not run a trial ({problem}). {advice}") from None
            del self._pending[future]
            future.release()
            if outcome:
                yield trial, outcome

    def _collect(self, future: Any, timeout: float | None = None) -> Outcome | None:
        outcome, files = future.result(timeout)
        write_files(self._pending[future].folder, files)
        return outcome

    def close(self) -> None:
        """Stop the trials that are under way, and fetch their checkpoints."""
        with self._client, suppress(Exception):  # The cluster may be gone.
            self._client.run(_close, self._sweep, on_error="ignore")
            deadline = time.monotonic() + GRACE * bool(self._client.nthreads())
            for future in self._pending:
                with suppress(Exception):
                    self._collect(future, max(deadline - time.monotonic(), 0.01))
