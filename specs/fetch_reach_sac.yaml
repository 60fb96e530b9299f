# sac moves the Fetch arm to a goal, from a sparse reward (needs gymnasium-robotics and mujoco 3.3.7).
imports: [gymnasium_robotics]
env: FetchReach-v4
network: {hidden: [64, 64], activation: relu}
algorithm:
  type: sac
  hindsight: 4
  learning_rate: 1e-3
  gamma: 0.95
  ent_coef_init: 0.1
train: {steps: 20_000}
evaluate: {every: 4000, episodes: 20, metric: info.is_success, stop_at: 1}
