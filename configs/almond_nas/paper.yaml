# As published. On two cores this takes days.
search:
  algorithm: published
  population: 50
  generations: 50
  crossover: 0.95
  mutation: 0.5
  elites: 2
  epochs: 50
  image_sizes: [224]
network: {batch_norm: false, head: flatten, padding: valid, pool_stride: 2}
training:
  optimizer: sgd
  learning_rate: 0.01
  schedule: constant
  weight_decay: 0
  batch_size: 32
  label_smoothing: 0
  balance: 0
augment: {flips: false, turns: false, light: 0, bilinear: false}
study:
  backbones: [densenet121, efficientnet_b0, mobilenet, mobilenet_v2, nasnet_mobile]
  image_size: 224
  epochs: 50
  optimizers: [sgd, adamw]
  learning_rates: [0.01, 0.001, 0.0001]
