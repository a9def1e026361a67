# Two small frozen backbones, the tuned butterflies, and a cubic SVM.
search:
  optimizer: butterfly
  min_features: 200
  max_features: 320
classifier:
  name: cubic_svm
