"""A policy's declarations and definitions in C: as one file, or as a header and its source."""

import re
import textwrap
from string import Template

import numpy as np

from rlgraph.exporters.c.footprint import Footprint
from rlgraph.exporters.c.loops import Function, literal
from rlgraph.exporters.trace import Trace

ONE_FILE = Template("""\
$comment
 * Compile this file with yours and link with -lm. For its declarations alone, define
 * ${NAME}_HEADER and include it.
 */
$declarations
#ifndef ${NAME}_HEADER
$definitions#endif
""")
HEADER = Template("""\
$comment
 * Include this file anywhere, compile the .c file of the same name once, and link with -lm.
 */
$declarations""")
SOURCE = Template("""\
/* $title Its header describes it. */
#include "$header"

$definitions""")
# The first line of any such file, of any release.
EXPORTED = re.compile(rb"/\* A .+ policy, exported by rlgraph\.")

DECLARATIONS = Template("""\
#ifndef ${NAME}_DECLARED
#define ${NAME}_DECLARED
#include <stdint.h>

$macros

#ifdef __cplusplus
extern "C" {
#endif

/* One for each running copy of the policy. */
typedef struct {
    float memory[$memory];
    float scratch[$scratch];
} ${name}_state;

/* Call at the start of each episode. */
void ${name}_reset(${name}_state *state);

/* Writes the action and returns 0. Returns 1, and changes nothing, if an observed value is not
 * finite or a mask allows no action. */
$act;

#ifdef __cplusplus
}
#endif
#endif
""")
DEFINITIONS = Template("""\
#include <math.h>
#include <stddef.h>

/* An AVR would copy plain constants to its RAM, and its pointers reach only 64 KiB of flash. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define ${NAME}_FLASH PROGMEM
#else
#define ${NAME}_FLASH
#endif
#if defined(__AVR_HAVE_ELPM__)
#define ${NAME}_READ(x, i) pgm_read_float_far((__extension__ pgm_get_far_address(x)) + 4u * (i))
#elif defined(__AVR__)
#define ${NAME}_READ(x, i) pgm_read_float(&x[i])
#else
#define ${NAME}_READ(x, i) x[i]
#endif

${tables}void ${name}_reset(${name}_state *state)
{
    for (size_t i = 0; i < $memory; i++) state->memory[i] = 0.0f;
}

$act
{
    float *const s = state->scratch;
    (void)s;
$body
    return 0;
}
""")


class CFiles:
    """`name` begins every identifier."""

    def __init__(self, trace: Trace, name: str) -> None:
        name = _word(name)
        name = name if name[:1].isalpha() else f"policy_{name}".rstrip("_")
        function, ports = Function(trace, name), trace.inputs | trace.outputs
        sizes = {key: x.size for key, x in ports.items() if key in ("obs", "mask", "action")}
        given = "".join(f"const float *{key}, " for key in sizes if key != "action")
        action = "int32_t" if trace.discrete else "float"
        memory = ports["state"].size if "state" in ports else 1
        self.footprint = Footprint.of(function, memory)
        notes = "".join(f" *   {_commented(line)}\n" for line in trace.layout())
        needs = "".join(f" *   {line}\n" for line in self.footprint.lines())
        self._fields = fields = {
            "name": name,
            "NAME": name.upper(),
            "title": trace.title,
            "comment": f"/* {trace.title}\n *\n{notes} *\n{needs} *",
            "macros": _macros(trace, name.upper(), sizes),
            "memory": memory,
            "scratch": function.scratch,
            "act": f"int {name}_act({name}_state *state, {given}{action} *action)",
            "tables": "".join(_table(x, data, name.upper()) for data, x in function.tables.items()),
            "body": textwrap.indent("\n".join(function.body), "    "),
        }
        fields["declarations"] = DECLARATIONS.substitute(fields)
        fields["definitions"] = DEFINITIONS.substitute(fields)

    def one_file(self) -> bytes:
        return ONE_FILE.substitute(self._fields).encode()

    def header(self) -> bytes:
        return HEADER.substitute(self._fields).encode()

    def source(self, header: str) -> bytes:
        """`header` is the name of the file to include."""
        return SOURCE.substitute(self._fields, header=header).encode()


def _word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")


def _commented(text: str) -> str:
    """Without the characters that could end a comment or form a trigraph."""
    return text.replace("*", r"\u002a").replace("?", r"\u003f")


def _macros(trace: Trace, prefix: str, sizes: dict[str, int]) -> str:
    """The sample time, the arrays' sizes, and the place of each member that has a name."""
    values: dict[str, object] = {}
    if seconds := trace.description.sample_time:
        values["SAMPLE_TIME"] = f"{literal(seconds)} /* seconds */"
    values |= {f"{vector.upper()}_SIZE": size for vector, size in sizes.items()}
    for member in trace.members:
        if member.name:
            key = f"{member.vector}_{_word(member.name) or member.start}".upper()
            while key in values:  # Different names may give the same letters.
                key += f"_{member.start}"
            values[key] = member.start
    return "\n".join(f"#define {prefix}_{key} {value}" for key, value in values.items())


def _table(name: str, content: bytes, prefix: str) -> str:
    values = np.frombuffer(content, np.float32)
    rows = (", ".join(map(literal, values[i : i + 6])) for i in range(0, len(values), 6))
    text = "".join(f"    {row},\n" for row in rows)
    return f"static const float {name}[{len(values)}] {prefix}_FLASH = {{\n{text}}};\n\n"
