"""The commands that work on specs and compile nothing: `check`, `new` and `schema`."""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import rlgraph
from rlgraph.api.output import write_output
from rlgraph.cli.common import Settings, SpecFiles, app
from rlgraph.errors import UsageError
from rlgraph.examples import examples, summary_of

SCHEMA_FILE = "rlgraph.schema.json"
# Editors read YAML 1.2 unless told otherwise, in which 100_000 is text.
EDITOR_HEADER = f"# yaml-language-server: $schema=./{SCHEMA_FILE}\n%YAML 1.1\n---\n"


@app.command()
def check(
    specs: SpecFiles,
    resolved: Annotated[
        bool, typer.Option("--resolved", help="Print it with every default.")
    ] = False,
    settings: Settings = None,
) -> None:
    """Validate specs, and list their nodes, shapes and parameters."""
    from rlgraph.spec.document import dump
    from rlgraph.spec.overrides import parse_settings

    overrides, failures = parse_settings(settings or []), []
    for spec in specs:
        try:
            with redirect_stdout(sys.stderr):  # An environment may print.
                checked = rlgraph.check(spec, overrides)
        except UsageError as error:
            failures.append(str(error))
            continue
        if resolved:
            print("---\n" * (len(specs) > 1) + dump(checked.spec), end="")
        else:
            print(f"{spec}: {checked.listing}")
    if failures:
        raise UsageError("\n".join(failures))


def _schema_text(imports: Sequence[str] = ()) -> str:
    from rlgraph.compiler.language import schema

    return json.dumps(schema(imports), indent=1)


@app.command()
def new(
    example: Annotated[
        str | None, typer.Argument(help="Its name; leave it out for a list.")
    ] = None,
) -> None:
    """List the shipped specs, or copy one here, with the schema that editors complete it from."""
    shipped = examples()
    if example is None:
        for name, path in shipped.items():
            print(f"{name:<{max(map(len, shipped))}}  {summary_of(path)}")
        return
    source = shipped.get(example.removesuffix(".yaml"))
    if source is None:
        from rlgraph.spec.faults import suggest

        raise UsageError(f"no example {example!r}; {suggest(example, shipped)}")
    if (copy := Path(source.name)).exists():
        raise UsageError(f"{copy} exists already; move it away first")
    write_output(Path(SCHEMA_FILE), _schema_text() + "\n", inputs=[source])
    write_output(copy, EDITOR_HEADER + source.read_text(encoding="utf-8"), inputs=[source])
    print(copy)
    print(f"Train it with: rlgraph train {copy}", file=sys.stderr)


@app.command()
def schema(
    spec: Annotated[
        Path | None,
        typer.Argument(help="Include the layers and algorithms that this spec imports."),
    ] = None,
) -> None:
    """Print the JSON Schema of specs."""
    from rlgraph.compiler.imports import import_all, written_imports
    from rlgraph.spec import document
    from rlgraph.spec.faults import Faults

    imports = []
    if spec is not None:  # The rest of it may be unfinished.
        root = document.read(spec)
        imports = written_imports(root, spec)
        with redirect_stdout(sys.stderr):  # The user's files may print.
            import_all(imports, Faults(root))
    print(_schema_text(imports))
