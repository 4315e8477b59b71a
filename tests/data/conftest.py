import pytest

from compm.data.options import ReadOptions
from compm.data.reading import read_chats


@pytest.fixture
def read(tmp_path):
    """Writes a file and reads its chats."""

    def write_and_read(name, content, labelled=False, linked=False, **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_chats(path, ReadOptions(**settings), labelled=labelled, linked=linked)

    return write_and_read
