"""`rlgraph.check`."""

from dataclasses import dataclass

from rlgraph.api.environment import Env, Overrides, for_spec
from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import Experiment, Source, Spec, compile_spec
from rlgraph.compiler.scoring_env import scoring_setup


@dataclass(frozen=True, repr=False)
class Checked:
    spec: Spec  # with every default
    listing: str  # of its nodes, shapes and parameters

    def __repr__(self) -> str:
        return self.listing


def check(spec: Source, overrides: Overrides = None, *, env: Env = None) -> Checked:
    """Raise UsageError with all of a spec's faults, if it has any. It compiles nothing."""
    with for_spec(env, overrides) as changes:
        experiment = compile_spec(spec, changes)
        scoring_setup(experiment)
    if experiment.spec["data"]:
        experiment.logged  # noqa: B018  # Reading it checks it.
    Learner(experiment)  # It refuses a run that would not fit in memory.
    return Checked(experiment.spec, _listing(experiment))


def _listing(experiment: Experiment) -> str:
    model, spec = experiment.model, experiment.spec
    rows = [("node", "type", "shape", "parameters", "reads")]
    for node in model.nodes:
        count, reads = model.parameter_count([node]), ", ".join(x.name for x in node.inputs)
        rows.append(
            (node.name, node.type, str(list(node.shape)), f"{count:,}" * (count > 0), reads)
        )
    a, b, c, d, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"  {r[0]:<{a}}  {r[1]:<{b}}  {r[2]:<{c}}  {r[3]:>{d}}  {r[4]}".rstrip() for r in rows]
    total = f"  {model.parameter_count(model.nodes):,} parameters"
    return "\n".join([f"{spec['algorithm']['type']} on {experiment.subject}", *lines, total])
