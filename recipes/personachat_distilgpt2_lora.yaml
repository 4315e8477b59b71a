# A smaller reply model than the bundled one. Leave out bf16 on a processor without bfloat16 instructions.
model: transfertransfo
backbone: distilbert/distilgpt2
lowercase: true
max_reply_length: 40
persona_focus: 1
attention_dropout: 0
dropout: 0
lora_rank: 48
lora_alpha: 48
learning_rate: 1e-3
warmup_steps: 0.03
num_train_epochs: 2
per_device_train_batch_size: 2
bf16: true
validation_fraction: 0.03
save_strategy: steps
save_steps: 360
