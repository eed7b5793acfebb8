import pytest
from nbrail.tracing.system_paths import is_software_path, is_system_path


@pytest.mark.parametrize(
    ("path", "is_system", "is_software"),
    [
        ("/usr/lib/x86_64-linux-gnu/libz.so.1", True, True),
        ("/etc/ld.so.cache", True, True),
        ("/opt/env/lib/python3.15/site-packages/sklearn/datasets/data/iris.csv", True, True),
        ("/etc/shop/regions.conf", True, False),
        ("/usr/share/dict/words", True, False),
        ("/usr/src/app/data.csv", False, False),
        ("/library/data.csv", False, False),
        ("/home/ada/.cache/prices.parquet", False, False),
    ],
)
def test_paths_are_classified_as_software_system_data_or_user_data(path, is_system, is_software):
    assert is_system_path(path, "/usr/src/app") == is_system
    assert (is_system and is_software_path(path)) == is_software
