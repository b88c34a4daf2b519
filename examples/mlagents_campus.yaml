# For mlagents-learn, against `sim2real serve-unity campus`. See docs/unity.md.
behaviors:
  campus:
    trainer_type: ppo
    max_steps: 100000
    summary_freq: 10000
    time_horizon: 32
    hyperparameters: {batch_size: 256, buffer_size: 2048, learning_rate: 0.0005, beta: 0.001}
    network_settings: {hidden_units: 64, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.95}
