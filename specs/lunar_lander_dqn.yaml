# Lunar lander by DQN with one hidden layer of 32 units (needs the box2d extra).
#
# After a published one-off agent for LunarLander-v2, whose network this is. The original learns from
# raw observations for 5,000 episodes, with a rate of 1e-4, gamma 0.99, a replay of 250,000, a batch
# of 32 at every step, a target copied after every episode, and ε multiplied by 0.99941 an episode.
# The scaling and the settings below are ours.
env: {id: LunarLander-v3, copies: 1}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network:
  q: {input: scaled, layers: [{dense: 32}, relu, {dense: auto}]}
algorithm:
  type: dqn
  optimizer: adam
  learning_rate: {from: 3e-3, to: 1e-4, over: 600_000}
  gamma: 0.995
  double: true
  loss: mse
  buffer_size: 50_000
  batch_size: 128
  learning_starts: 5_000
  train_freq: 2
  gradient_steps: 1
  n_steps: 6
  tau: 1
  target_update_interval: 250
  epsilon: {from: 1, to: 0.03, over: 60_000}
  max_grad_norm: 10
  normalize_reward: false
train: {steps: 800_000}
evaluate: {every: 50_000, episodes: 40, stop_at: 265}
