"""The keys of a spec's `data` section."""

import re

from rlgraph.spec.kinds import BOUNDS, NAME, Either, Key, ListOf, MapOf, Record, whole

MINARI_ID = re.compile(r"([\w-][\w/-]+/)?[\w-]+-v\d+")
COLUMNS = Either(NAME, ListOf(NAME, "a list of columns"))
MEMBERS = Either(*COLUMNS.options, MapOf(COLUMNS, "the columns of each key"))
# A log need not have these, and one that has a column of the same name needs no key.
OPTIONAL_COLUMNS = {
    "reward": "The column of the reward that followed the row's action",
    "episode": "A column whose value changes as an episode begins",
    "terminated": "A column that is true if the row's action ended the task",
    "truncated": "A column that is true if the episode was cut after the row",
}
DATA = Record(
    {
        "path": Key(NAME, "A CSV file, or a Minari dataset's folder or local id."),
        "obs": Key(MEMBERS, "The observation's columns; by default `obs` and `obs.…`.", None),
        "action": Key(MEMBERS, "The action's; by default `action` and `action.…`.", None),
        **{
            name: Key(NAME, f"{meaning}; by default `{name}`, if there is one.", None)
            for name, meaning in OPTIONAL_COLUMNS.items()
        },
        "action_bounds": Key(BOUNDS, "Without `env`: the range of continuous actions.", None),
        "actions": Key(
            whole(2, 2**22),
            "Without `env`: how many discrete actions there are, counted from 0.",
            None,
            excludes="action_bounds",
        ),
    },
    main="path",
)
COLUMN_KEYS = ("obs", "action", *OPTIONAL_COLUMNS)
