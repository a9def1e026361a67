# The leaf paper's settings. Two networks are fine-tuned for 50 epochs: this wants a GPU.
max_kb: null
split:
  test: 0.4
  val: 0.12
features:
  backbones: [nasnet_mobile, darknet53]
  depth: null
  last_stage_only: true
  precision: float32
augment:
  operations: [horizontal_flip, vertical_flip, top_hat]
  per_class: 2700
fine_tuning:
  epochs: 50
  recipe:
    learning_rate: 0.001
    first_moment: 0.7
    schedule: constant
    weight_decay: 0
    label_smoothing: 0
    balance: 0
fusion: true
search:
  optimizer: butterfly
  variant: chaotic
  population: 20
  generations: 100
  objective: accuracy
refinement: true
classifier:
  name: cubic_svm
study:
  folds: 10
