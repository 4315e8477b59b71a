# Chinese, Korean and about 50 other languages on a CPU. LoRA leaves the large vocabulary's embeddings alone.
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
attention_dropout: 0
lora_rank: 16
learning_rate: 3e-4
head_learning_rate: 1e-3
num_train_epochs: 4
