"""`compm push`"""

from argparse import Namespace

from compm.hub.upload import Upload

from .inputs import quiet_libraries


def run(arguments: Namespace) -> None:
    quiet_libraries()
    upload = Upload(arguments.repository, private=not arguments.public)
    upload.check()
    print(upload.send(arguments.model, arguments.task))
