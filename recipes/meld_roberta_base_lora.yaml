# Give --train_file, --validation_file and --output_dir. The bundled model adds a --teacher; see docs/results.md.
# bf16 needs a GPU, or a CPU with AVX-512 BF16 or AMX; elsewhere add --bf16 false.
backbone: FacebookAI/roberta-base
context_mode: one_pass
memory: frozen
memory_size: 256
attention_dropout: 0
lora_rank: 16
lora_alpha: 32
learning_rate: 4e-4
memory_learning_rate: 1e-4
head_learning_rate: 5e-4
per_device_train_batch_size: 4
num_train_epochs: 4
bf16: true
