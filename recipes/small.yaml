# A first try on a CPU: every weight of a 6-layer English encoder.
backbone: sentence-transformers/all-MiniLM-L6-v2
attention_dropout: 0
learning_rate: 1e-4
num_train_epochs: 3
