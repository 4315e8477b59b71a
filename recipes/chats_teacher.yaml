# A first model of the mixture, which labels real service text for chats_default.yaml. docs/results.md has the commands.
backbone: FacebookAI/roberta-base
memory_backbone: sentence-transformers/all-MiniLM-L6-v2
memory_size: 256
attention_dropout: 0
lora_rank: 16
learning_rate: 4e-4
warmup_steps: 0.06
per_device_train_batch_size: 4
num_train_epochs: 3
bf16: true
typed_share: 0.2

train_file:
  - {path: corpora/meld/train_sent_emo.csv, teacher: runs/meld, teacher_weight: 0.5, typed_share: 0.35}
  - {path: corpus/written/support_*.jsonl}
  - {path: corpus/written/casual_*.jsonl}
  - path: corpora/goemotions/train.tsv
    weight: 0.09
    labels: {annoyance: anger, nervousness: fear, disappointment: sadness, embarrassment: sadness, grief: sadness,
      remorse: sadness, admiration: joy, amusement: joy, excitement: joy, gratitude: joy, love: joy, pride: joy,
      relief: joy, approval: neutral, caring: neutral, confusion: neutral, curiosity: neutral, desire: neutral,
      realization: neutral, disapproval: null, optimism: null}
validation_file: [corpora/meld/dev_sent_emo.csv, corpus/written/held_out_english.jsonl]
