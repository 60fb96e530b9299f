"""The keys of a spec's `env` section."""

from rlgraph.spec.kinds import (
    BOOLEAN,
    BOUNDS,
    DATA,
    NAME,
    Either,
    Key,
    ListOf,
    MapOf,
    Record,
    whole,
)

MAX_COPIES = 4096
CALLABLE = "`package.module:callable`, or `file.py:callable` relative to the spec"
KWARGS = MapOf(DATA, "a map of arguments")
WRAPPER = Record(
    {
        "id": Key(NAME, f"A class in `gymnasium.wrappers`, {CALLABLE}."),
        "kwargs": Key(KWARGS, "Its arguments after the environment.", {}),
    },
    main="id",
)
ENV = Record(
    {
        "id": Key(NAME, f"A Gymnasium id, {CALLABLE}."),
        "kwargs": Key(KWARGS, "The environment's arguments.", {}),
        "wrappers": Key(ListOf(WRAPPER, "a list of wrappers", 0, 100), "Innermost first.", []),
        "copies": Key(
            whole(1, MAX_COPIES), "How many run at once; by default the algorithm's.", None
        ),
        "time_limit": Key(
            whole(), "Steps after which an episode is cut; by default its own.", None
        ),
        "compiled": Key(
            BOOLEAN,
            "Whether to use the compiled loop where the environment allows it. With false, "
            "Gymnasium's own class runs, or your functions as plain Python.",
            True,
        ),
        "parallel": Key(
            Either(BOOLEAN, whole(1, MAX_COPIES)),
            "How many worker processes share the copies; true is one for each core.",
            False,
        ),
        "action_bounds": Key(
            BOUNDS, "Bounds for continuous actions, within the space's own.", None
        ),
        "action_mask": Key(
            Either(BOOLEAN, NAME, MapOf(NAME, "one for each head")),
            "An observation key, or `info.KEY`, that is non-zero for the allowed actions. By "
            "default the environment's `action_masks()`, if it has that method; false ignores it.",
            None,
        ),
    },
    main="id",
)
