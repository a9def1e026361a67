"""From a Keras model to a checked TFLite file, and from that file to answers."""
