# a2c lands LunarLander-v3 (needs Gymnasium's box2d extra).
env: {id: LunarLander-v3, copies: 4}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  type: a2c
  optimizer: rmsprop
  learning_rate: {from: 1.5e-3, to: 0, over: 200_000}
  critic_learning_rate: 2e-3
  gamma: 0.999
  gae_lambda: 1
  n_steps: 8
  ent_coef: 1e-5
  normalize_reward: true
train: {steps: 200_000}
evaluate: {every: 5000, episodes: 10, stop_at: 210}
