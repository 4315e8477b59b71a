"""The flags of a small training run."""

from tiny import easy_chats, write_chats

from compm.training.command_line import parse_arguments


def easy_run(backbone, folder, *sizes):
    """One epoch on `folder`/0.jsonl, validated on 1.jsonl, which have `sizes` conversations."""
    train, validation = (write_chats(folder / f"{seed}.jsonl", easy_chats(n, seed)) for seed, n in enumerate(sizes))
    return [
        *("--backbone", backbone("bert", spread=0.05), "--train_file", train, "--validation_file", validation),
        *("--output_dir", folder / "run", "--learning_rate", 5e-3, "--num_train_epochs", 1, "--disable_tqdm", True),
    ]


def parsed(*flags):
    return parse_arguments(list(map(str, flags)))
