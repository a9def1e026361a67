# Two small frozen backbones, the tuned Red Deer, and a nearest neighbour.
search:
  optimizer: red_deer
  max_features: 200
classifier:
  name: nearest
