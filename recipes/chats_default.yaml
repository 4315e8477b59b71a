# The bundled English model. docs/results.md has the commands, and makes runs/meld.
# bf16 needs a GPU, or a CPU with AVX-512 BF16 or AMX; elsewhere add --bf16 false.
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
# Displeasure is split over four labels, so without this neutral wins on most mildly upset turns.
label_odds: {anger: 2, disgust: 2, fear: 2, sadness: 2}

train_file:
  - {path: corpora/meld/train_sent_emo.csv, teacher: runs/meld, teacher_weight: 0.5, typed_share: 0.35}
  - {path: corpus/written/support_*.jsonl}
  - {path: corpus/written/casual_*.jsonl}
  - {path: corpus/written/short_*.jsonl, weight: 2}
  - path: corpora/goemotions/train.tsv
    weight: 0.09
    labels: {annoyance: anger, nervousness: fear, disappointment: sadness, embarrassment: sadness, grief: sadness,
      remorse: sadness, admiration: joy, amusement: joy, excitement: joy, gratitude: joy, love: joy, pride: joy,
      relief: joy, approval: neutral, caring: neutral, confusion: neutral, curiosity: neutral, desire: neutral,
      realization: neutral, disapproval: null, optimism: null}
validation_file: [corpora/meld/dev_sent_emo.csv, corpus/written/held_out_english.jsonl]
