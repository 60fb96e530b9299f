# ppo fetches the key and opens the door in MiniGrid, from the raw view (needs minigrid).
env: {id: "minigrid:MiniGrid-DoorKey-5x5-v0", copies: 8}
network: {hidden: []}  # The heads read the default encoder of the 7×7×3 view, and the direction.
algorithm:
  type: ppo
  learning_rate: 1e-3
  n_steps: 128
  batch_size: 128
  n_epochs: 4
  ent_coef: 0.005
train: {steps: 100_000}
evaluate: {every: 10_000, episodes: 50, stop_at: 0.963}
