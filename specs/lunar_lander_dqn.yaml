# Lunar lander by DQN with one hidden layer of 32 units (needs the box2d extra).
env: {id: LunarLander-v3, copies: 1}
network:
  q: {input: obs, layers: [{dense: 32}, relu, {dense: auto}]}
algorithm:
  type: dqn
  optimizer: adam
  learning_rate: 1e-3
  gamma: 0.99
  double: false
  loss: mse
  buffer_size: 250_000
  batch_size: 32
  learning_starts: 1_000
  train_freq: 1
  gradient_steps: 1
  n_steps: 3
  tau: 1
  target_update_interval: {episodes: 1}
  epsilon: {from: 1, decay: 0.99, per: episode, to: 0.05}
  max_grad_norm: 10
train: {episodes: 5000}
evaluate: {every: 20_000, episodes: 20, stop_at: 250}
