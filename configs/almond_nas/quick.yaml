# A first look: the default method with a fifth of the effort.
search:
  effort: 50
