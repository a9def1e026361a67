# A first look: the default method with a fifth of the effort.
search:
  effort: 50
study:
  backbones: [mobilenet_v2]
  folds: 3
  image_size: 64
  epochs: 10
