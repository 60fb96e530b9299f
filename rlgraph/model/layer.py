"""What a layer is: one function, with its keys, further inputs and traits."""

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NoReturn

from rlgraph.errors import UsageError
from rlgraph.graph.tensor import F32, Tensor
from rlgraph.model.signal import MAX_WIDTH, LayerError, Signal
from rlgraph.spec.blame import place_of
from rlgraph.spec.declarations import function_keys
from rlgraph.spec.kinds import NAME, Either, Key, whole, word
from rlgraph.spec.registry import Registry, spec_name

# For a layer's key named `units`.
Units = Annotated[
    int,
    Key(
        Either(whole(1, MAX_WIDTH), word("auto")),
        "`auto` is the size of the one output that it feeds.",
    ),
]


@dataclass(frozen=True)
class Traits:
    consumes: int = 0  # how many more values it reads than it gives, which `auto` allows for
    keeps_float64: bool = False  # whether a float64 observation may reach it unrounded
    diagonal: bool = False  # whether unit j's state reads only itself and each weight's column j
    # Under `network` a layer gets [batch, size], unless it has one of these two:
    keeps_shape: bool = False  # it gives the shape that it gets, so a picture need not be flattened
    reads_shape: bool = False  # it gets every input in its own shape, and a Discrete as its number
    unshown: tuple[str, ...] = ()  # keys that diagrams leave out
    # For the health view, functions of its output as a NumPy array, with the batch first:
    dead: Callable[[Any], Any] | None = None  # where a unit is off; a dead one is so in every row
    saturated: Callable[[Any], Any] | None = None  # where it is at a limit, with almost no slope


@dataclass
class Layer:
    name: str
    function: Callable[..., Tensor | Signal]
    traits: Traits = field(default_factory=Traits)

    def __post_init__(self) -> None:
        self.__doc__ = self.function.__doc__
        parameters = list(inspect.signature(self.function).parameters)
        if not parameters:
            raise UsageError(f"{self.name} needs a first parameter, for its input")
        hints = typing.get_type_hints(self.function)
        self.keys: dict[str, Key] = function_keys(self.function, 1, {Tensor: NAME, Signal: NAME})
        self.further_inputs = [key for key in self.keys if hints.get(key) in (Tensor, Signal)]
        self._wants_signal = [hints.get(x) is Signal for x in (parameters[0], *self.further_inputs)]

    def named_inputs(self, settings: Mapping[str, Any]) -> dict[str, str]:
        """The blocks or signals that it reads besides the one before it, by key."""
        return {key: settings[key] for key in self.further_inputs if key in settings}

    def in_network(self, inputs: Sequence[Signal], settings: Mapping[str, Any]) -> Signal:
        """Only what a layer for pictures has made is a picture; any other array is flattened."""
        if self.traits.reads_shape:
            return self([x.unfolded() for x in inputs], settings)
        if self.traits.keeps_shape and any(x.picture for x in inputs):
            return replace(self([x.unfolded() for x in inputs], settings), picture=True)
        inputs = [x.encoded() for x in inputs]
        result = self(inputs, settings)
        if self.traits.keeps_shape and result.shape == inputs[0].shape:
            return result.noting(inputs[0].folded, result.segments)
        return result

    def __call__(self, inputs: Sequence[Signal], settings: Mapping[str, Any]) -> Signal:
        def given(x: Signal, key: str | None) -> Any:
            x = x if self.traits.keeps_float64 else x.cast(F32)
            place = self.further_inputs.index(key) + 1 if key else 0
            return x if self._wants_signal[place] else x.tensor

        named = list(self.named_inputs(settings))
        count = len(inputs) - len(named)
        further = {key: given(x, key) for key, x in zip(named, inputs[count:], strict=True)}
        result = self.function(*(given(x, None) for x in inputs[:count]), **{**settings, **further})
        if not isinstance(result, Tensor | Signal):
            self._refuse(f"it must return a tensor, not {type(result).__name__}")
        signal = result if isinstance(result, Signal) else Signal(result)
        if inputs and signal.tensor.shape[:1] != inputs[0].tensor.shape[:1]:
            shapes = f"{list(inputs[0].tensor.shape)} became {list(signal.tensor.shape)}"
            self._refuse(f"it must keep the first axis, the batch, but {shapes}")
        return signal

    def _refuse(self, problem: str) -> NoReturn:
        raise LayerError(place_of(self.function) + problem)


LAYERS: Registry[Layer] = Registry("layer")
PREPROCESSORS: Registry[Layer] = Registry("preprocessor")
NETWORK_SOURCES: Registry[Layer] = Registry("source")
PREPROCESS_SOURCES: Registry[Layer] = Registry("source")
# For each stage, its sources and its layers.
STAGES = {
    "preprocess": (PREPROCESS_SOURCES, PREPROCESSORS),
    "network": (NETWORK_SOURCES, LAYERS),
}


def registered_in(*registries: Registry[Layer]) -> Callable[..., Any]:
    """A decorator for a layer's function, used bare or with the keywords of `Traits`."""

    def decorator(function: Callable[..., Any] | None = None, /, **traits: Any) -> Any:
        if function is None:
            return lambda function: decorator(function, **traits)
        for registry in registries:
            name = spec_name(function)
            registry.add(name, Layer(name, function, Traits(**traits)), function)
        return function

    return decorator


layer, preprocessor = registered_in(LAYERS), registered_in(PREPROCESSORS)
