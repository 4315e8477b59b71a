"""Tiny random backbones and made-up conversations, so that most tests download nothing."""

import csv
import json
import random

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    BertTokenizer,
    GPT2Tokenizer,
    OpenAIGPTTokenizer,
    RobertaTokenizer,
    T5Tokenizer,
    XLMRobertaTokenizer,
)

WORDS = "it broke again oh no sorry great thanks what wait today new one red blue so I you ok 좋아요 谢谢".split()  # noqa: SIM905
LABELS = ["anger", "joy", "neutral"]
# Each has grouped queries. Qwen's vocabulary is padded, as in its checkpoints.
LLAMA_SHAPED = {
    "llama": {"num_key_value_heads": 1, "tie_word_embeddings": True},
    "qwen2": {"num_key_value_heads": 1, "tie_word_embeddings": False, "vocab_size": 448},
    "qwen3": {"num_key_value_heads": 1, "tie_word_embeddings": True, "vocab_size": 448, "head_dim": 8},
}
# What makes each like its real checkpoints, with windows small enough to matter.
_OWN_FIELDS = LLAMA_SHAPED | {
    "modernbert": {"local_attention": 12},
    "deberta-v2": {
        "relative_attention": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 8,
        "conv_kernel_size": 3,
    },
}
_TEXT = [*WORDS, "<s1> <s2> <s3> A: B: C: D: 0123456789 .,!?"] * 20


def chat(turns, speakers=3, seed=0, words=(1, 6)):
    draw = random.Random(seed)
    return [
        {
            "speaker": f"person {draw.randrange(speakers)}",
            "text": " ".join(draw.choices(WORDS, k=draw.randint(*words))),
            "label": draw.choice(LABELS),
        }
        for _ in range(turns)
    ]


def easy_chats(count, seed=0):
    """Conversations in which each turn's last word gives its label away."""
    cues = dict(zip(LABELS, ("broke", "great", "ok"), strict=True))
    chats = [chat(2 + index % 5, seed=1000 * seed + index) for index in range(count)]
    return [[{**turn, "text": f"so {cues[turn['label']]}"} for turn in turns] for turns in chats]


def echo_chats(count, seed=0):
    """Conversations in which each reply names its persona's colour and repeats the question's word."""
    draw = random.Random(seed)
    chats = []
    for _ in range(count):
        colour, words = draw.choice(["red", "blue"]), draw.sample(["today", "thanks", "wait", "sorry"], k=2)
        pairs = [({"role": "user", "content": w}, {"role": "assistant", "content": f"{colour} {w}"}) for w in words]
        chats.append({"persona": ["so great", f"I {colour}"], "turns": [turn for pair in pairs for turn in pair]})
    return chats


def write_chats(path, chats):
    records = [chat if isinstance(chat, dict) else {"turns": chat} for chat in chats]
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def write_atomic(path, events):
    """Each event maps relations to their inferences."""
    relations = ["oEffect", "oReact", "oWant", "xAttr", "xEffect", "xIntent", "xNeed", "xReact", "xWant"]
    rows = [[event, *(json.dumps(known.get(r, [])) for r in relations), "trn"] for event, known in events.items()]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["event", *relations, "split"], *rows])
    return path


def colour_events(count, seed=0):
    """Events whose xReact repeats their colour; the other relations' inferences are fixed."""
    draw, events = random.Random(seed), {}
    while len(events) < count:
        colour = draw.choice(["red", "blue"])
        event = " ".join(["I", *draw.choices(WORDS[:12], k=3), colour])
        events[event] = {"xReact": [colour], "oReact": ["so sorry"], "xIntent": ["wait"]}
    return events


def probabilities(predictions):
    return torch.tensor([list(turn["scores"].values()) for turn in predictions])


def _byte_pairs(specials):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([*_TEXT, *(f" {text}" for text in _TEXT)], trainer)
    learnt = json.loads(tokenizer.to_str())["model"]
    return {"vocab": learnt["vocab"], "merges": [tuple(pair) for pair in learnt["merges"]]}


def _tokenizer(model_type):
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    characters = sorted(set("".join(_TEXT)) - {" "})
    if model_type in ("gpt2", *LLAMA_SHAPED):
        return GPT2Tokenizer(**_byte_pairs(["<|endoftext|>"]))
    if model_type == "openai-gpt":
        pieces = ["<unk>", *characters, *(f"{character}</w>" for character in characters)]
        return OpenAIGPTTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}, merges=[])
    if model_type in ("roberta", "mpnet", "modernbert", "bart"):
        return RobertaTokenizer(**_byte_pairs(specials))
    if model_type == "t5":
        pieces = ["<pad>", "</s>", "<unk>", "▁", *characters, *(f"▁{word}" for word in WORDS)]
        return T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
    if model_type in ("xlm-roberta", "camembert"):
        pieces = [*specials, "▁", *characters, *(f"▁{word}" for word in WORDS)]
        return XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *characters, *(f"##{c}" for c in characters)]
    return BertTokenizer(vocab={piece: i for i, piece in enumerate(dict.fromkeys(pieces))}, do_lower_case=False)


def save_backbone(folder, model_type, width=32, dropout=0.0, spread=0.2, positions=66, layers=2, tokens=(), **fields):
    """A wide `spread` of weights makes the outputs depend visibly on the input."""
    tokenizer = _tokenizer(model_type)
    tokenizer.add_tokens(list(tokens))
    if model_type == "t5":
        return _save_flan_t5(folder, tokenizer, width, dropout)
    bart = {
        "decoder_layers": 1,
        "decoder_attention_heads": 2,
        "encoder_ffn_dim": 8,
        "decoder_ffn_dim": 8,
        "init_std": spread,
    }
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=2 * width,
        max_position_embeddings=positions,
        initializer_range=spread,
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=0,
        **({**bart, "eos_token_id": tokenizer.eos_token_id} if model_type == "bart" else {"eos_token_id": 0}),
    )
    config.update(_OWN_FIELDS.get(model_type, {}) | fields)
    for name in vars(config):
        if "drop" in name and isinstance(getattr(config, name), float):
            setattr(config, name, dropout)
    torch.manual_seed(width)
    (AutoModelForCausalLM if model_type in LLAMA_SHAPED else AutoModel).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def _save_flan_t5(folder, tokenizer, width, dropout):
    """Like the real ones, it has more embeddings than tokens, and an output layer apart from them."""
    sizes = {"d_model": width, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_decoder_layers": 2, "num_heads": 2}
    flan = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "decoder_start_token_id": 0}
    config = AutoConfig.for_model("t5", vocab_size=len(tokenizer) + 5, dropout_rate=dropout, **sizes, **flan)
    torch.manual_seed(width)
    model = AutoModelForSeq2SeqLM.from_config(config)
    model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(model.lm_head.weight))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def with_large_weights(model, *parts):
    """Large weights in the parts that start near zero make the outputs depend visibly on them."""
    for name, weight in model.named_parameters():
        if any(part in name for part in parts):
            torch.nn.init.normal_(weight, std=0.3)
    return model
