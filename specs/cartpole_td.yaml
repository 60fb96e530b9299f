# Wheelly's online TD(λ) learning, discounted and with bounded steps, on CartPole-v1.
#
# The learning rule is that of github.com/m-marini/wheellyj, which has no cart-pole task. The bounded
# optimiser, sparse weights, layer norm and scaling are from "Streaming Deep Reinforcement Learning
# Finally Works" (arXiv 2410.14606).
env: {id: CartPole-v1, copies: 1}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network:
  actor:
    input: scaled
    layers: [&dense {dense: {units: 64, init: sparse}}, layer_norm, leaky_relu,
             *dense, layer_norm, leaky_relu, &head {dense: {units: auto, init: sparse}}, softmax]
  critic:
    input: scaled
    layers: [*dense, layer_norm, leaky_relu, *dense, layer_norm, leaky_relu, *head]
algorithm:
  type: td_ac
  optimizer: {bounded: {actor_kappa: 3, critic_kappa: 2}}
  learning_rate: 1
  gamma: 0.99
  trace_decay: 0.8
  ent_coef: 0.01
  normalize_reward: true
train: {steps: 500_000}
evaluate: {every: 10_000, episodes: 100, stop_at: 500}
