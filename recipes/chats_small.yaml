# The bundled small model, which learns from `default`. docs/results.md has the commands, and makes runs/scenes.jsonl.
# bf16 needs a GPU, or a CPU with AVX-512 BF16 or AMX; elsewhere add --bf16 false.
backbone: sentence-transformers/all-MiniLM-L6-v2
freeze_embeddings: true  # so the bundle need not hold them
memory: none
turn_decay: 2
max_context_length: 256
carried_tokens: 64
attention_dropout: 0
learning_rate: 2e-4
warmup_steps: 0.06
per_device_train_batch_size: 8
num_train_epochs: 4
bf16: true
typed_share: 0.15
teacher: default
teacher_weight: 0.8

train_file:
  - corpora/meld/train_sent_emo.csv
  - {path: corpus/written/support_*.jsonl, weight: 2}
  - corpus/written/casual_*.jsonl
  - {path: corpus/written/short_*.jsonl, weight: 2}
unlabelled_file:
  - runs/scenes.jsonl
  - {path: corpora/goemotions/train.tsv, weight: 0.5}
  - {path: corpora/multidogo/*.tsv, weight: 0.5, speaker_column: none}
  - {path: corpora/irc/dev, weight: 0.5}
  - {path: corpora/molweni/dev.json, weight: 0.5}
  - corpora/personachat/train_sample.txt
validation_file: [corpora/meld/dev_sent_emo.csv, corpus/written/held_out_english.jsonl]
