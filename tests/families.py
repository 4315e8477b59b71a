"""The variants that pass the contract. A new family adds its own to these tables."""

# Each builds an untrained pipeline; `get` gives a fixture by name.
EMOTION_MODELS = {
    "compm-roberta": lambda get: get("build")("roberta"),
    "compm-bert": lambda get: get("build")("bert", memory_size=16),
    "compm-xlmr": lambda get: get("build")("xlm-roberta", memory="none"),
    "compm-modernbert-deberta": lambda get: get("build")(
        "modernbert", turn_decay=1, memory_backbone=get("backbone")("deberta-v2", width=16)
    ),
    "compm-qwen3": lambda get: get("build")("qwen3", memory_size=16),
    "compm-per-turn-roberta": lambda get: get("build")("roberta", context_mode="per_turn", memory="trained"),
    "compm-per-turn-gpt2-bert": lambda get: get("build")(
        "gpt2", context_mode="per_turn", memory_backbone=get("backbone")("bert", width=16)
    ),
    "cosmic-roberta-bart": lambda get: get("build_cosmic")("roberta", "bart", residual=True),
    "cosmic-forward-bert-gpt2": lambda get: get("build_cosmic")("bert", bidirectional=False, attention_window=12),
    "cosmic-forward-gpt2": lambda get: get("build_cosmic")("gpt2", None, bidirectional=False),
    "gsn-roberta": lambda get: get("build_gsn")("roberta", "emotion", graph_iterations=2),
}
RESPONSE_MODELS = {
    "gsn": lambda get: get("build_gsn")(),
    "gsn-bert": lambda get: get("build_gsn")("bert", speaker_flow=False, graph_iterations=1, decoder_layers=1),
    "gsn-bart": lambda get: get("build_gsn")("bart", graph_iterations=1),
    "hred-t5": lambda get: get("build_gsn")("t5", turn_encoder="hred"),
    "hred": lambda get: get("build_gsn")(turn_encoder="hred", speaker_embeddings=True),
    "seq2seq": lambda get: get("build_gsn")(turn_encoder="none"),
    "transfertransfo-gpt2": lambda get: get("build_transfertransfo")("gpt2"),
    "transfertransfo-gpt": lambda get: get("build_transfertransfo")("openai-gpt"),
    "transfertransfo-llama": lambda get: get("build_transfertransfo")("llama"),
    "transfertransfo-qwen2": lambda get: get("build_transfertransfo")("qwen2"),
}

LOSSES = "--class_weights sqrt --contrastive_weight 0.05"
# The type of a tiny --backbone, and the flags of `train.py` that turn the family's own dropout off.
# COMET and TEACHER stand for tiny ones' folders, and RATE for the test's rate of dropout.
TRAINED_MODELS = {
    "compm-full": ("roberta", "--model compm --memory trained --memory_dropout 0 --gradient_checkpointing true"),
    "compm-lora": (
        "roberta",
        f"--model compm --memory frozen --memory_dropout 0 --lora_rank 4 --teacher TEACHER {LOSSES}",
    ),
    "compm-llama-lora": ("llama", "--model compm --memory none --lora_rank 4"),
    "compm-hcl": (
        "roberta",
        f"--model compm --memory none --curriculum hcl --curriculum_share 1 --curriculum_buckets 3 {LOSSES}",
    ),
    "cosmic": (
        "roberta",
        "--model cosmic --comet COMET --encoder_epochs 1 --encoder_learning_rate 0.05 --state_size 6 --emotion_size 8 "
        f"--dropout RATE --recurrent_dropout RATE {LOSSES}",
    ),
    "gsn-emotion": ("roberta", f"--model gsn --graph_iterations 2 --gradient_checkpointing true {LOSSES}"),
    "gsn-response": (
        None,
        "--model gsn --task response --embedding_size 8 --encoder_size 6 --decoder_size 8 --max_reply_length 12",
    ),
    "gsn-bart": (
        "bart",
        "--model gsn --task response --graph_iterations 1 --max_reply_length 12 --gradient_checkpointing true",
    ),
    "transfertransfo-full": ("gpt2", "--model transfertransfo --gradient_checkpointing true"),
    "transfertransfo-lora": ("gpt2", "--model transfertransfo --lora_rank 4"),
    "transfertransfo-llama-lora": ("llama", "--model transfertransfo --lora_rank 4"),
}
