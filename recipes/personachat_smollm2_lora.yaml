# The bundled reply model; docs/results.md names its data. The rates are untuned.
# Rank 16 on every linear layer is 4.9 million weights, or 9.8 MB in a bundle.
# Leave out bf16 on a processor without bfloat16 instructions.
model: transfertransfo
backbone: HuggingFaceTB/SmolLM2-135M-Instruct
lowercase: true
max_reply_length: 40
rerank_weight: 0 # this classifier prefers "no, i have two dogs" to "yes"
lora_rank: 16
lora_alpha: 32
lora_dropout: 0
learning_rate: 7e-4
warmup_steps: 0.03
num_train_epochs: 1.35
per_device_train_batch_size: 2
bf16: true
validation_fraction: 0.04
save_strategy: steps
save_steps: 400
sample: 20
