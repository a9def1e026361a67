# Two small frozen backbones, the tuned butterflies, and a cubic SVM.
search:
  optimizer: butterfly
  max_features: 320
classifier:
  name: cubic_svm
