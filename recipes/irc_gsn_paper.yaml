# GSN at the paper's sizes and rate, for its Ubuntu corpus (a reply a record) on a GPU.
# It differs from the paper in its subword tokenizer and its initial weights.
model: gsn
task: response
lowercase: true
vocab_size: 30000
embedding_size: 300
encoder_size: 300
encoder_layers: 2
graph_iterations: 3
decoder_size: 300
decoder_layers: 2
learning_rate: 1e-4
lr_scheduler_type: constant
weight_decay: 0
max_grad_norm: 3
num_train_epochs: 25
per_device_train_batch_size: 100
per_device_eval_batch_size: 100
sample: 0
