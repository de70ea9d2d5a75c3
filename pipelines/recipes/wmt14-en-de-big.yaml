# The paper's big model on WMT14 English-German.
extends: big
data:
  source: en
  target: de
  train: [wmt14/train]
  dev: newstest2013
  test: {newstest2014: newstest2014}
vocab: {size: 37000}
encode: {max_tokens: 256}
