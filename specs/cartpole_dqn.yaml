# dqn on CartPole-v1.
env: CartPole-v1
algorithm: dqn
