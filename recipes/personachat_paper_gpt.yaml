# TransferTransfo as published, for the whole ConvAI2 corpus (train_self_original.txt) on a GPU.
# The paper's step is 32 sequences. Here it is one dialogue: about 8 replies with 4 candidates each.
model: transfertransfo
backbone: openai-community/openai-gpt
max_context_turns: 5
distractors: 3
learning_rate: 6.25e-5
head_learning_rate: 6.25e-5
warmup_steps: 0
weight_decay: 0.01
max_grad_norm: 1
num_train_epochs: 2
per_device_train_batch_size: 1
per_device_eval_batch_size: 1
sample: 0
