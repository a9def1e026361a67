# Tuned for users: short trainings first, longer ones for the promising.
search:
  algorithm: halving
  effort: 280
