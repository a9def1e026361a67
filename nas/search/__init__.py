"""The engine for every search. It needs no TensorFlow, and only the searcher needs Ray."""
