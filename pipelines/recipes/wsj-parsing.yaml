# The paper's parser (section 6.3), for the Penn Treebank. Set data.train, data.dev and data.test. Not run by us.
# The paper trains on sections 2 to 21, tunes on 22 and tests on 23. It does not give its tuned dropout or rate.
extends: base
data: {task: parsing}
vocab: {size: 16000}
model: {d_model: 1024, encoder_layers: 4, decoder_layers: 4}
decode: {beam: 21, alpha: 0.3, extra_length: 300}
