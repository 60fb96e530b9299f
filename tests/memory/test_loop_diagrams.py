import pytest
from matplotlib.patches import FancyArrowPatch

from rlgraph.compiler.experiment import compile_spec
from rlgraph.examples import examples
from rlgraph.views.architecture import VIEWS
from rlgraph.views.picture import picture


@pytest.mark.parametrize(
    ("view", "looping"),
    [
        ("network", ["actor_trunk[1]", "critic_memory"]),
        ("full", ["actor_trunk[1]", "critic_memory"]),
        ("system", ["network"]),
    ],
)
def test_a_recurrent_layer_has_an_arrow_to_itself(view, looping):
    drawing = VIEWS[view](compile_spec(examples()["pendulum_blind_sac"]))
    assert sorted(x.source.title for x in drawing.arrows if x.source is x.target) == looping
    (axes,) = picture(drawing).axes
    assert len(axes.findobj(FancyArrowPatch)) == len(drawing.arrows)
