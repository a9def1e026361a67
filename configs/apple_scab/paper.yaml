# The scab paper's settings. Six networks are fine-tuned for 50 epochs: this wants a GPU.
max_kb: null
features:
  backbones: [alexnet, vgg16, resnet18]
  views: [plain, shearlet]
  depth: null
  last_stage_only: true
  precision: float32
augment:
  operations:
    [rotation, flip, zoom, shift, brightness_contrast, gaussian_noise, salt_and_pepper, crop]
  per_class: 1200
fine_tuning:
  epochs: 50
  hidden: 1000
  recipe:
    learning_rate: 0.0001
    schedule: constant
    weight_decay: 0
    label_smoothing: 0
    balance: 0
search:
  optimizer: red_deer
  variant: published
  population: 50
  generations: 100
  objective: recall_per_feature
classifier:
  name: nearest
  scaling: minmax
study:
  repeats: 20
