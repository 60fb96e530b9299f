# Speed control of a DC motor: Gaussian A2C, with one update an episode.
#
# After github.com/alerch97/Reinforcement-Learning-controller-for-a-DC-motor, with its network and
# settings. The original zeroes the motor's current at every step and also trains on other target
# profiles; here the state is kept and there is one profile.
env:
  id: rlgraph/DCMotor-v0
  copies: 1
preprocess:
  scaled: {input: obs, layers: [{scale: {divide: 358}}]}
network:
  trunk: {input: scaled, layers: [{dense: 100}, relu, {dense: 100}, relu]}
  actor: {input: trunk, layers: [{dense: auto}, tanh]}
  std: {input: trunk, layers: [{dense: auto}, softplus, {clip: [1e-5, 1]}]}
  critic: {input: scaled, layers: [{dense: 100}, relu, {dense: 100}, relu, {dense: 1}]}
algorithm:
  type: a2c
  optimizer: adam
  learning_rate: 6e-5
  critic_learning_rate: 2.5e-4
  gamma: 0.5
  n_steps: {episodes: 1}
  gae_lambda: 0  # one-step targets
  vf_coef: 1
  ent_coef: 0
  max_grad_norm: null
  normalize_advantage: false
  normalize_reward: false
train: {episodes: 2000}
evaluate: {every: {episodes: 50}, episodes: 1}  # Nothing in this plant is random.
