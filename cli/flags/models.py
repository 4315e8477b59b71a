"""The flags of the commands that talk to, train, upload and show a model."""

from .common import NewCommand, add_decoding_flags, add_model_flags, add_task_flag


def add_commands(command: NewCommand) -> None:
    chat = command("chat", "talk to a reply model")
    chat.add_argument("--persona", action="append", default=[], metavar="TEXT", help="sentences about who it is")
    add_model_flags(chat)
    add_decoding_flags(chat)

    command("train", "train or fine-tune a model; `compm train --help` lists its flags")

    push = command("push", "upload a model to the Hub, with its code, card and endpoint handler")
    push.add_argument("model", metavar="FOLDER", help="a trained model's folder, or a bundled model's name")
    push.add_argument("repository", metavar="REPO", help="such as your-name/support-emotions")
    push.add_argument("--public", action="store_true", help="make a new repository public (default: private)")
    add_task_flag(push)

    demo = command("demo", "try a model in the browser")
    add_model_flags(demo)
    add_task_flag(demo)
    demo.add_argument("--port", type=int, help="on 127.0.0.1 (default: the first free one from 7860)")
    demo.add_argument("--write_space", metavar="FOLDER", help="write the app as a Gradio Space instead of running it")
