"""Exported files carry this text. It starts the runner where nbrail is not installed; see `entry` for its arguments."""

import hashlib
import io
import json
import sys
import tempfile
import zipfile

from fsspec.core import url_to_fs

if sys.version_info < (3, 11):
    sys.exit("nbrail's runner needs Python 3.11 or later.")
place = json.loads(sys.argv[1])
files, root = url_to_fs(place["storage"], **place["options"])
runner = files.cat_file(root + "/blobs/" + place["runner"])
if hashlib.sha256(runner).hexdigest() != place["runner"]:
    sys.exit("nbrail's runner has been changed in the storage. Export the pipeline again.")
with tempfile.TemporaryDirectory() as folder:
    zipfile.ZipFile(io.BytesIO(runner)).extractall(folder)
    sys.path.insert(0, folder)
    from nbrail.portable.entry import main

    sys.exit(main(place, *sys.argv[2:]))
