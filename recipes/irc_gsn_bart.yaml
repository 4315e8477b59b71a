# GSN on BART with LoRA, for the Ubuntu IRC logs on a CPU. Its rates are untuned.
# The baselines are this recipe with --turn_encoder none (Seq2seq) or --turn_encoder hred.
# Leave out bf16 on a processor without bfloat16 instructions.
model: gsn
task: response
backbone: facebook/bart-base
lowercase: true
max_turn_length: 48
max_reply_length: 40
graph_iterations: 2
attention_dropout: 0
dropout: 0
lora_rank: 16
learning_rate: 5e-4
memory_learning_rate: 3e-4
warmup_steps: 0.03
num_train_epochs: 0.4
per_device_train_batch_size: 4
per_device_eval_batch_size: 8
bf16: true
save_strategy: steps
save_steps: 0.5
sample: 20
