# Cart-pole by an actor-critic whose policy and value share their first layers.
#
# After a published one-off agent, whose idea is `epsilon_mix`: a floor under each action's
# probability, to damp the collapses that follow success. The original updates once per 60 episodes
# (`n_steps: {episodes: 60}`); this updates every 64 steps. The layer sizes, the rates and the scaling
# of the pole's angle and of the rewards are ours.
env: {id: CartPole-v1, copies: 1}
preprocess:
  scaled: {input: obs, layers: [{scale: {divide: [1, 1, 0.1, 1]}}]}
network:
  trunk: {input: scaled, layers: [{dense: 64}, tanh, {dense: 64}, tanh]}
  actor: {input: trunk, layers: [{dense: auto}, softmax, {epsilon_mix: 0.001}]}
  critic: {input: trunk, layers: [{dense: 1}]}
algorithm:
  type: a2c
  optimizer: adam
  learning_rate: 2e-3
  gamma: 0.99
  n_steps: 64
  gae_lambda: 0.95
  vf_coef: 0.5
  ent_coef: 0
  max_grad_norm: 0.5
  normalize_advantage: false
  normalize_reward: true
train: {steps: 200_000}
evaluate: {every: 5_000, episodes: 20}
