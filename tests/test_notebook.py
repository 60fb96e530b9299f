"""The notebook in docs/, run by a real kernel."""

import csv
import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "docs" / "ablation.ipynb"


def test_the_notebook_goes_from_a_table_to_a_figure(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or "matplotlib" in cell.source for cell in cells)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    def shown(call):
        (cell,) = (cell for cell in cells if f"rlgraph.{call}(" in cell.source)
        return [output.data for output in cell.outputs if "data" in output]

    bar, run = (x["text/html"] for x in shown("train"))
    assert '<progress value="1.000">' in bar
    assert "fresh episodes" in run
    assert '<img src="data:image/png' in run
    assert "saturated" in shown("diagram")[0]["image/svg+xml"]
    bar, ranking = (x["text/html"] for x in shown("sweep"))
    assert "15 of 15 trials" in bar
    assert ranking.count("0 of 5") == 3
    assert ranking.index("PPO") < ranking.index("no clock")
    assert "image/png" in shown("plot")[0]

    pdf = (tmp_path / "runs/figure.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == 237.6  # 3.3 inches
    with open(tmp_path / "runs/figure.csv", newline="") as file:
        settings = {row["setting"] for row in csv.DictReader(file)}
    assert settings == {"PPO", "no clock", "no normalising"}
