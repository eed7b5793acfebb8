import errno
import json
import os
from datetime import timedelta

import fsspec
import pytest
from nbrail.errors import NbrailError
from nbrail.model.base import now
from nbrail.model.request import Caller
from nbrail.portable import entry, retention
from nbrail.portable.storage import CHUNK, Entry, Storage, blob_key
from nbrail.portable.workspace import Workspace
from nbrail.process.caller import this_caller
from support.engines import s3_bucket

pytestmark = pytest.mark.medium


def storage_at(url, endpoint=None, **env):
    return Storage(str(url), endpoint, Caller.model_validate(this_caller() | {"env": env}))


@pytest.fixture
def storage(tmp_path):
    return storage_at(tmp_path / "storage")


def test_unpacking_stays_inside_the_work_folder(tmp_path, storage):
    digest, workspace = storage.keep(b"content"), Workspace(tmp_path)
    (tmp_path / "outside").mkdir()
    os.symlink(tmp_path / "outside", f"{workspace.root}/link")
    for path in ("/../../outside/file", "../file", "/a/../../../outside/file", "/link/file", "/.nbrail-state/../../x"):
        with pytest.raises(NbrailError, match="out of the work folder"):
            workspace.unpack([Entry(path=path, digest=digest)], storage, "/")
    with pytest.raises(NbrailError, match="out of the storage"):
        workspace.unpack([Entry(path="/file", name="../outside/file")], storage, "/")
    (tmp_path / "storage" / "blobs" / digest).write_bytes(b"other")
    with pytest.raises(NbrailError, match="changed or damaged"):
        workspace.unpack([Entry(path="/file", digest=digest, size=7)], storage, "/")
    assert not list((tmp_path / "outside").iterdir())


def test_a_shared_work_folder_gets_each_change_once(tmp_path, storage):
    def stored(path, content, kind):
        return Entry(path=path, kind=kind, digest=storage.keep(content), size=len(content))

    workspace = Workspace(tmp_path)
    sent, tail = stored("/sent", b"sent", "file"), stored("/log", b"line", "tail")
    for entries in ([sent, tail], [sent, Entry(path="/sent", kind="gone"), tail], [sent, tail, tail]):
        workspace.unpack(entries, storage, "/")
    assert [(tmp_path / workspace.place(path)).read_bytes() for path in ("/sent", "/log")] == [b"sent", b"lineline"]


def test_a_file_is_stored_whole_or_not_at_all(tmp_path):
    def broken(count):
        yield from [bytes(CHUNK)] * count
        raise OSError("The disk went away.")

    with s3_bucket() as (address, keys):
        s3 = storage_at("s3://runs/team", address, **keys, AWS_DEFAULT_REGION="eu-north-1")
        assert s3._files.client_kwargs == {"region_name": "eu-north-1"}
        for storage in (s3, storage_at(f"memory://{tmp_path}"), storage_at(tmp_path / "disk")):
            for count in (0, 1, 3):
                storage.write(f"new/[{count}] *", [bytes(CHUNK)] * count)
                with pytest.raises(NbrailError, match="went away"):
                    storage.write(f"new/{count}-broken", broken(count))
            assert storage.sizes_below("") == {f"new/[{count}] *": count * CHUNK for count in (0, 1, 3)}
            assert not storage._files.transaction.files
            for key in ("[n]ew/a/b", "[n]ew/.c"):
                storage.write(key, [])
            storage.remove_folder("[n]ew")
            assert [storage.has(key) for key in ("[n]ew", "new/[0] *")] == [False, True]
    fsspec.filesystem("memory").rm(str(tmp_path), recursive=True)


def test_what_cannot_be_read_does_not_pass_for_missing(tmp_path, storage, monkeypatch):
    def failing(function):
        def call(path, **options):
            if str(path).startswith(f"{tmp_path}/storage/exports/flow"):
                raise OSError(errno.ESTALE, "Stale file handle")
            return function(path, **options)

        return call

    needed = storage.keep(b"needed")
    retention.hold(storage, key := retention.key_of_export("flow", [needed]), [needed])
    monkeypatch.setattr(os, "stat", failing(os.stat))
    with pytest.raises(NbrailError, match="Stale"):
        storage.has(key)
    with pytest.raises(NbrailError, match="Stale"):
        retention.prune(storage, now() + timedelta(days=1), deletes=True)
    assert storage.has(blob_key(needed))


def test_the_runner_takes_only_the_bundle_that_was_exported(storage, capsys):
    def told(bundle):
        place = {"engine": "airflow", "storage": storage.url, "options": {}, "bundle": bundle}
        assert entry.main(place, "run", "job", json.dumps({"id": "one", "params": {}}), "") == 1
        return capsys.readouterr().out

    storage.write(blob_key(digest := storage.keep(b"exported")), [b"other"])
    assert "has been changed in the storage" in told(digest)
    assert "Start it with `nbrail run --engine`" in told(None)


def test_pruning_keeps_all_that_is_needed_and_all_that_is_not_nbrails(tmp_path, storage):
    def files():
        return set(storage.sizes_below(""))

    def prune(deletes):
        return retention.prune(storage, now() - timedelta(days=7), deletes=deletes)

    exported, submitted, spare = (storage.keep(name.encode()) for name in ("exported", "submitted", "spare"))
    retention.hold(storage, retention.key_of_export("flow", [exported]), [exported])
    doomed = {blob_key(spare), "runs/flow/old/.progress/a.1.json", "runs/flow/old/a/files/[x].txt"}
    kept = ["runs/flow/long/.progress/a.1.json", "runs/job/last/.progress/a.1.json", "runs/job/last/a/other/db"]
    for key in (*doomed, *kept, "blobs/mine.txt", "runs/my/own/notes.txt", "uses/mine.json"):
        storage.write(key, [b"12345"])
    storage.write("state/job/x.json", [json.dumps([{"path": "db", "name": kept[-1]}]).encode()])
    retention.hold(storage, lapsed := retention.key_of_run("0" * 12), [spare])
    for key in files():
        os.utime(tmp_path / "storage" / key, (0, 0))
    storage.keep(b"new")
    storage.write("runs/flow/long/.progress/b.1.started", [])
    retention.hold(storage, retention.key_of_run("1" * 12), [submitted])

    retention.hold(storage, on_dask := retention.key_of_run("2" * 12), None)
    assert ((found := prune(False)).shared_files, found.is_in_use) == (0, True)
    storage.remove(on_dask)
    before = files()
    assert ((found := prune(False)).runs, found.shared_files, found.bytes, files()) == (["flow/old"], 1, 15, before)
    assert prune(True).deleted
    assert before - files() == {*doomed, lapsed}
