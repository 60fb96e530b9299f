"""A user's own Python code: how a spec names it, and how it is found, imported and blamed."""

from rlgraph.user_code.generators import GlobalGenerators, seed_globals
from rlgraph.user_code.importer import (
    folder_of,
    import_file,
    import_reference,
    loaded_sources,
    sources,
)
from rlgraph.user_code.references import anchored, file_of, location_of
from rlgraph.user_code.tracebacks import is_library, users_frames, users_traceback

__all__ = [
    "GlobalGenerators",
    "anchored",
    "file_of",
    "folder_of",
    "import_file",
    "import_reference",
    "is_library",
    "loaded_sources",
    "location_of",
    "seed_globals",
    "sources",
    "users_frames",
    "users_traceback",
]
