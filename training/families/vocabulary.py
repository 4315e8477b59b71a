"""Trains the tokenizer of a model that has no pretrained backbone."""

from collections import Counter
from collections.abc import Sequence

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

from ...data.conversation import Conversation
from ...data.exchanges import model_text
from ...data.reply_links import with_links
from ...errors import InputError

# The vocabulary is published with the model, so a word that few conversations hold, such as a password, stays out.
MIN_CONVERSATIONS = 10

_SPECIAL_TOKENS = {"pad_token": "<pad>", "cls_token": "<s>", "eos_token": "</s>"}
_PIECES = Regex(r"'\p{L}+| ?[\p{L}\p{M}]+| ?\p{N}| ?[^\s\p{L}\p{M}\p{N}]{1,3}|\s")


def train_tokenizer(conversations: Sequence[Conversation], size: int, *, lowercase: bool) -> PreTrainedTokenizerFast:
    """Byte-level BPE, which can spell any text. Digits stay single."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    if size < (smallest := len(alphabet) + len(_SPECIAL_TOKENS)):
        raise InputError(f"--vocab_size is {size}; it must be {smallest} or more, to hold every byte")
    split = pre_tokenizers.Split(_PIECES, "isolated")
    words = [
        [
            word
            for turn in with_links(conversation, drop_names=True).turns
            for word, _ in split.pre_tokenize_str(f" {model_text(turn.text, lowercase)}")
        ]
        for conversation in conversations
    ]
    spread = Counter(word for said in words for word in set(said))
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=list(_SPECIAL_TOKENS.values()), initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(
        (word for said in words for word in said if spread[word] >= MIN_CONVERSATIONS), trainer
    )
    tokenizer.normalizer = normalizers.Prepend(" ")  # a turn's first word has the pieces that it has anywhere else
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **_SPECIAL_TOKENS)
