import pytest

import qa_lib as qa


@pytest.fixture
def load(tmp_path):
    def load(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return qa.load_squad(tmp_path / name)

    return load
