from rlgraph.compiler.experiment import Experiment


def diagram(experiment: Experiment, view: str = "network") -> str:
    return "flowchart TD\n"
