# A small model on Multi30k English-German, in minutes on two cores.
extends: small
data:
  source: en
  target: de
  train: [multi30k/train]
  dev: multi30k/val
  test: {test2016: multi30k/test2016}
