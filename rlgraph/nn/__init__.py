"""All that it takes to write a layer, a preprocessor, an optimiser or an algorithm.

The built-in ones are written with it. docs/extending.md explains it.
"""

# ruff: noqa: F401
from rlgraph.experience.clock import Schedule, Timer, schedule
from rlgraph.experience.latest import LatestStep
from rlgraph.experience.replay import PrioritizedReplay, Replay
from rlgraph.experience.returns import generalized_advantages
from rlgraph.experience.rollout import Rollout
from rlgraph.experience.transition import Batch, Transition
from rlgraph.graph.autodiff import gradients
from rlgraph.graph.chains import gelu, silu, standardize
from rlgraph.graph.formulas import VARIANCE_FLOOR
from rlgraph.graph.functions import (
    Stream,
    absolute,
    argmax,
    broadcast_to,
    clip,
    concat,
    cos,
    equal,
    exp,
    expand,
    floor,
    huber,
    leaky_relu,
    log,
    log_softmax,
    maximum,
    minimum,
    modulo,
    one_hot,
    pick,
    power,
    relu,
    scan,
    sigmoid,
    sin,
    softmax,
    softplus,
    split,
    sqrt,
    square,
    stack,
    take,
    tanh,
    total,
    update,
    where,
)
from rlgraph.graph.pictures import convolve, pad, patches, permute
from rlgraph.graph.program import repeat, when
from rlgraph.graph.tensor import F32, F64, Operand, Role, Tensor, Variable, constant
from rlgraph.model.forward import ForwardPass
from rlgraph.model.layer import Units, layer, preprocessor
from rlgraph.model.layer_state import (
    history,
    is_collecting,
    is_publishing,
    is_training,
    memory,
    parameter,
    random,
    statistic,
)
from rlgraph.model.model import Model, Output
from rlgraph.model.moments import Moments, inverse_root
from rlgraph.model.node import Parameter, Weights
from rlgraph.model.recurrence import recurrent
from rlgraph.model.signal import MAX_WIDTH, LayerError, Signal, binary, check_width
from rlgraph.model.task import Frame
from rlgraph.nn.actions import action_cost, clipped_action
from rlgraph.nn.base import Algorithm, CriticRate, Defaults, MaxGradNorm, Outline, Problem
from rlgraph.nn.critics import Critics
from rlgraph.nn.distributions import Categorical, Gaussian, best, masked, stop_unless_finite
from rlgraph.nn.noise import FADING, Noise, OptionalNoise, with_noise, with_random_runs
from rlgraph.nn.off_policy import OffPolicy
from rlgraph.nn.offline import Offline
from rlgraph.nn.on_policy import GaeLambda, NormalizeAdvantage, OnPolicy, RolloutLength, ValueWeight
from rlgraph.nn.optimizers import OPTIMIZERS, Gradients, Group, UpdateRule, keep_in_bounds
from rlgraph.nn.registration import algorithm, optimizer
from rlgraph.spec.choices import Choice, chosen
from rlgraph.spec.declarations import class_keys, function_keys
from rlgraph.spec.faults import suggest
from rlgraph.spec.kinds import (
    BOOLEAN,
    BOUNDS,
    FRACTION,
    NUMBER,
    NUMBERS,
    POSITIVE,
    Either,
    Key,
    ListOf,
    MapOf,
    number,
    whole,
    word,
)
