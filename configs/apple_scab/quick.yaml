# A first look: one backbone, small photos and a short search.
features:
  backbones: [mobilenet_v2]
  image_size: 128
search:
  population: 16
  generations: 4
  optimizer: red_deer
  max_features: 200
classifier:
  name: nearest
study:
  backbones: [mobilenet_v2, efficientnet_b0, resnet18]
  repeats: 2
