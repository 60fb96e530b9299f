# ddpg swings up Pendulum-v1.
env: Pendulum-v1
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: relu}
algorithm:
  type: ddpg
  learning_rate: {from: 3e-3, to: 3e-4, over: 20_000}
  gamma: 0.99
  n_steps: 2
  tau: 0.02
  batch_size: 64
  learning_starts: 1000
  noise: {type: gaussian, std: 0.3}
  normalize_reward: false
train: {steps: 20_000}
evaluate: {every: 2000, episodes: 50}
