# Two small frozen backbones, the tuned Red Deer, and a nearest neighbour.
search:
  optimizer: red_deer
  min_features: 64
  max_features: 200
classifier:
  name: nearest
study:
  backbones: [mobilenet_v2, efficientnet_b0, resnet18]
