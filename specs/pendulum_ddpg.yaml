# ddpg on Pendulum-v1.
env: Pendulum-v1
algorithm: ddpg
