import json
import pprint
import random
import reprlib
import string
import textwrap
import time

import pandas as pd
import pytest
from nbrail.errors import NotFound
from nbrail.steps.masking.discovery import find_secret_settings, find_secrets_in_files
from nbrail.steps.masking.masker import Masker
from nbrail.store.vault import Vault, unseal


def make_token(length, seed=0):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


TOKEN = make_token(70)
PASSPHRASE = "correct horse battery staple, said the parrot to the one-eyed cat of Tuesday"
PRIVATE_KEY = "\n".join(["-----BEGIN KEY-----", *textwrap.wrap(make_token(200, 1), 64), "-----END KEY-----\n"])
DSN = "postgresql://loader:p%40ss-Xy7-long-enough-to-be-cut-by-pandas@db.example.com/sales"
RENDERERS = {
    "exact": str,
    "repr": repr,
    "json": json.dumps,
    "dataframe": lambda secret: repr(pd.DataFrame({"t": [secret]})),
    "html": lambda secret: pd.DataFrame({"t": [secret]})._repr_html_(),
    "pprint": lambda secret: pprint.pformat({"t": secret}, width=30),
    "textwrap": lambda secret: textwrap.fill(secret, 33, subsequent_indent="    "),
    "terminal": lambda secret: secret.replace("\n", "\r\n"),
    "colors": lambda secret: f"{secret[:9]}\x1b[1;36m{secret[9:11]}\x1b[0m{secret[11:]}",
}


@pytest.mark.parametrize("renderer", RENDERERS)
@pytest.mark.parametrize("secret", [TOKEN, PASSPHRASE, PRIVATE_KEY], ids=["token", "passphrase", "key"])
def test_mask_hides_rendered_secret(secret, renderer):
    masked_text = Masker([], [secret]).mask(RENDERERS[renderer](secret))
    assert "****" in masked_text
    assert [index for index in range(len(secret) - 4) if secret[index : index + 5] in masked_text] == []


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        (TOKEN, reprlib.repr(TOKEN), "'****...****'"),
        (TOKEN, f"│ {TOKEN[:6]}… │", "│ ****… │"),
        (DSN, f"{DSN[:40]}...", "postgresql://loader:****..."),
        (DSN, "password p@ss-Xy7-long-enough-to-be-cut-by-pandas failed", "password **** failed"),
        ("host=db user=me password='a b c d'", "FATAL: a b c d", "FATAL: ****"),
        ("пароль-для-базы", "это пароль-для-базы, другой текст", "это ****, другой текст"),
        (DSN, "postgresql://loader@db.example.com/sales", None),
        ("warehouse.example.com", "www.example.com", None),
        ("analytics_production", "analytics_productivity", None),
        ("12345678", "1 2 3 4 5 6 7 8", None),
        ("sales", "sal es", None),
        ("singing-Bird7", "Processing...", None),
        ("abc", "abc", None),
    ],
)
def test_mask_hides_partial_secret_and_keeps_ordinary_text(secret, text, expected):
    assert Masker([], [secret]).mask(text) == (expected or text)


def test_mask_keeps_mime_types_binary_data_and_small_numbers():
    value = {"text/plain": "plain 5432", "image/gif": "plain", "plain": [5432, 987654]}
    expected = {"text/plain": "**** ****", "image/gif": "plain", "****": [5432, "****"]}
    assert Masker([], ["plain", "5432", "987654"]).mask(value) == expected


@pytest.mark.parametrize("chunk_size", [1, 7, 50])
def test_stream_hides_secret_split_across_chunks(chunk_size):
    masker = Masker([], [TOKEN, PRIVATE_KEY, "hunter2"])
    text = f"a {TOKEN} b hunter2 c {PRIVATE_KEY}d {TOKEN[:30]}".replace("\n", "\r\n")
    chunks = [masker.mask_stream("out", text[start : start + chunk_size]) for start in range(0, len(text), chunk_size)]
    assert "".join([*chunks, *masker.flush_streams().values()]) == "a **** b **** c ****\r\nd ****"


def test_stream_does_not_delay_complete_lines():
    assert Masker([], [TOKEN]).mask_stream("out", f"step {TOKEN[0]}\n") == f"step {TOKEN[0]}\n"


def test_mask_time_is_independent_of_secret_length():
    text = f"{make_token(99, 2)}\n" * 30_000

    def measure_seconds(secret):
        masker, start = Masker([], [secret]), time.process_time()
        assert masker.mask(f"{text}{secret}") == f"{text}****"
        return time.process_time() - start

    assert measure_seconds(make_token(3000, 3)) < 5 * measure_seconds(TOKEN) + 0.1


def test_settings_yield_only_secret_values():
    ordinary = {
        "DEBUG": "true",
        "PORT": "8080",
        "MAX_TOKENS": "100000",
        "SORT_KEY": "customer_id",
        "PWD": "/home/me",
        "TOKEN_URL": "https://example.com/token",
        "PASSWORD_FILE": "pw",
        "USE_TOKEN": "false",
        "GIT_SHA": "a1" * 20,
        "GOOGLE_APPLICATION_CREDENTIALS": "/keys/me.json",
        "POSTGRES_PASSWORD": "postgres",
        "AUTHOR": "Ann Lee",
        "DB_USER": "airflow",
        "DB_PASSWORD": "airflow",
        "S3_KEY": "data/2027/raw_orders1.csv",
        "EMPTY_TOKEN": "",
    }
    secrets = {"API_TOKEN": "tok-1", "PGPASSWORD": "swordfish", "apiKey": "key-1", "OPENAI_KEY": TOKEN}
    secrets |= {"GH": f"ghp_{TOKEN}", "AWS_SECRET_ACCESS_KEY": "/a/b+c", "SLACK_WEBHOOK_URL": "https://x.test/T1"}
    embedded = {"DATABASE_URL": "mysql://me:pw-1@db/x", "FEED": "https://x.test/?page=1&access_token=tok-2"}
    assert find_secret_settings(ordinary | secrets | embedded) == {*secrets.values(), "pw-1", "tok-2"}


def test_files_yield_secrets_of_dotenv_and_config(tmp_path):
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbfexport A_TOKEN="tok 1" # old\r\nnot a line\r\nB_TOKEN = tok-2\r\n')
    (tmp_path / "job").mkdir()
    (tmp_path / "job/config.ini").write_text("[vdk]\npostgres_dsn = postgresql://me:pw-1@db/x\npostgres_user = loader")
    assert find_secrets_in_files(str(tmp_path / "job")) == {"tok 1", "tok-2", "pw-1"}


def test_vault_restores_sealed_values(tmp_path):
    secret = 'q"\\é\n' + TOKEN
    value = {f"/data/{secret}.csv": [secret, f"{secret}{secret}", 987654, "987654", float("inf")]}
    vault = Vault(tmp_path / "ab12", Masker([], [secret, "987654"]).replace_secrets)
    sealed = vault.seal(value)
    assert TOKEN[:8] not in sealed
    assert "987654" not in sealed
    with pytest.raises(NotFound, match="Run ab12 was given a secret"):
        unseal(sealed, tmp_path)
    vault.save()
    assert unseal(sealed, tmp_path) == value
