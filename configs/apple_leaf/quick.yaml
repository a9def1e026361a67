# A first look: one backbone, small photos and a short search.
features:
  backbones: [mobilenet_v2]
  image_size: 128
search:
  population: 16
  generations: 4
  optimizer: butterfly
  max_features: 320
classifier:
  name: cubic_svm
study:
  backbones: [mobilenet_v2, resnet18]
  folds: 3
