# The bundled multilingual model. docs/results.md has the commands, and makes runs/meld.
# bf16 needs a GPU, or a CPU with AVX-512 BF16 or AMX; elsewhere add --bf16 false.
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
turn_decay: 2
memory_encoder_layers: 2
memory_size: 128
attention_dropout: 0
lora_rank: 32
learning_rate: 5e-4
head_learning_rate: 1e-3
warmup_steps: 0.06
per_device_train_batch_size: 4
num_train_epochs: 3
bf16: true
typed_share: 0.2

train_file:
  - {path: corpora/meld/train_sent_emo.csv, teacher: runs/meld, teacher_weight: 0.5, weight: 0.5}
  # People who rate service chats see more displeasure than the written labels do, and it is split over four labels.
  - path: corpus/written/support_*.jsonl
    teacher: runs/meld
    teacher_weight: 0.15
    odds: {anger: 2.2, disgust: 2.2, fear: 2.2, sadness: 2.2}
    typed_share: 0.15
  - {path: "corpus/written/casual_[!e]*.jsonl", teacher: runs/meld, teacher_weight: 0.2}
  - corpus/written/casual_emoji.jsonl  # that teacher cannot read emoji
  - {path: corpus/written/languages_*.jsonl, weight: 2, odds: {anger: 2, disgust: 2, fear: 2, sadness: 2}}
  - {path: corpora/brighter/train/*.csv, weight: 0.3}
validation_file: [corpus/written/held_out_languages.jsonl, corpus/written/held_out_english.jsonl, corpora/brighter/dev/*.csv]
