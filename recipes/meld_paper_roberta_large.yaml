# CoMPM as in its authors' program: two fine-tuned roberta-large encoders and one prefix per turn. Needs a GPU.
# Give --train_file, --validation_file and --output_dir. It differs from that program in three ways: a step is one
# conversation (about ten turns on MELD) rather than one turn, padding is masked, and biases and norms do not decay.
backbone: FacebookAI/roberta-large
context_mode: per_turn
memory: trained
learning_rate: 1e-6
memory_learning_rate: 1e-6
head_learning_rate: 1e-6
per_device_train_batch_size: 1
num_train_epochs: 10
warmup_steps: 0.1
weight_decay: 0.01
max_grad_norm: 10
