# The bundled English model. docs/results.md has the commands, and makes runs/meld and runs/teacher.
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

train_file:
  - {path: corpora/meld/train_sent_emo.csv, teacher: runs/meld, teacher_weight: 0.5, typed_share: 0.5}
  # People who rate service chats see more displeasure than the written labels do, and it is split over four labels.
  - path: corpus/written/support_*.jsonl
    teacher: runs/meld
    teacher_weight: 0.15
    odds: {anger: 2.2, disgust: 2.2, fear: 2.2, sadness: 2.2}
    typed_share: 0.15
  - {path: "corpus/written/casual_[!e]*.jsonl", teacher: runs/meld, teacher_weight: 0.2}
  - corpus/written/casual_emoji.jsonl  # that teacher cannot read emoji
  - path: corpora/goemotions/train.tsv
    weight: 0.07
    labels: {annoyance: anger, nervousness: fear, disappointment: sadness, embarrassment: sadness, grief: sadness,
      remorse: sadness, admiration: joy, amusement: joy, excitement: joy, gratitude: joy, love: joy, pride: joy,
      relief: joy, approval: neutral, caring: neutral, confusion: neutral, curiosity: neutral, desire: neutral,
      realization: neutral, disapproval: null, optimism: null}
unlabelled_file:
  - {path: corpora/multidogo/software_test.tsv, speaker_column: none, teacher: runs/teacher, weight: 0.25}
  - {path: corpora/irc/dev, teacher: runs/teacher, weight: 0.35}
validation_file: [corpora/meld/dev_sent_emo.csv, corpus/written/held_out_english.jsonl]
