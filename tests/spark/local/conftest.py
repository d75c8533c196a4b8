import pytest
from spark_sessions import session


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="package")
def spark(folder):
    with session("local[2]", folder) as started:
        yield started
