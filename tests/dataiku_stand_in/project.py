"""One project's state, and its routes."""

import base64
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CONNECTIONS = ["filesystem_managed", "filesystem_folders", "lake"]
CODE_ENVS = ["kedro_env"]
FORMATS = {"CSV_EXCEL_GZIP": "csv", "PARQUET_HIVE": "parquet"}
ROUTES = []


class Refusal(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require(condition, message, status=400):
    if not condition:
        raise Refusal(message, status)


def route(method, pattern):
    def register(function):
        ROUTES.append((method, re.compile(pattern.replace("{}", "([^/]+)").replace("{path}", "/?(.+)")), function))
        return function

    return register


def refs(recipe, side):
    return [item["ref"] for role in recipe[side].values() for item in role["items"]]


def find(objects, name):
    require(name in objects, f"{name} does not exist", 404)
    return objects[name]


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


class Project:
    def __init__(self, key, folder):
        self.key, self.folder = key, folder
        self.datasets, self.folders, self.recipes, self.jobs = {}, {}, {}, {}
        self.zones = {"default": {"id": "default", "name": "Default", "color": "#fff", "items": [], "shared": []}}
        self.library = folder / "lib"
        (self.library / "python").mkdir(parents=True)
        # The code environment.
        self.python = sys.executable

    def place(self, ref):
        """Where a dataset or folder keeps its data."""
        return self.folder / "stores" / ref

    def _check_new(self, name, taken):
        require(re.fullmatch(r"\w+", name, re.ASCII), f"Illegal name {name}")
        require(name.lower() not in map(str.lower, taken), f"{name} exists already")

    def _add_store(self, ref, connection):
        require(connection in CONNECTIONS, f"Connection '{connection}' does not exist")
        (self.place(ref) / "files").mkdir(parents=True)

    def _drop_store(self, ref, request):
        if request.query["dropData"] == "True":
            shutil.rmtree(self.place(ref))
        # As DSS's own dialog does. Whoever deletes carelessly loses these.
        for name, each in list(self.recipes.items()):
            if ref in refs(each["recipe"], "inputs") + refs(each["recipe"], "outputs"):
                del self.recipes[name]
        self._leave_zones(ref)

    def _leave_zones(self, ref):
        for zone in self.zones.values():
            zone["items"] = [item for item in zone["items"] if item["objectId"] != ref]

    def _inside(self, folder, path):
        require(".." not in path.split("/"), f"Illegal path {path}")
        return folder / path

    # Datasets. A recipe's process may change their schema and metadata, so those are files.

    @route("GET", "datasets/")
    def list_datasets(self, request):
        return [self.get_dataset(request, name) for name in self.datasets]

    @route("POST", "datasets/managed")
    def create_managed_dataset(self, request):
        settings = request.json["creationSettings"]
        format = find(FORMATS, settings["specificSettings"].get("formatOptionId", "CSV_EXCEL_GZIP"))
        return self._add_dataset(request.json["name"], settings["connectionId"], "Filesystem", format)

    @route("POST", "datasets/")
    def create_upload_dataset(self, request):
        body = request.json
        require(body["type"] == "UploadedFiles" and body["projectKey"] == self.key, "Not an upload dataset")
        return self._add_dataset(
            body["name"], body["params"].get("uploadConnection", CONNECTIONS[0]), body["type"], None
        )

    def _add_dataset(self, name, connection, type, format):
        self._check_new(name, self.datasets)
        self._add_store(name, connection)
        self.datasets[name] = {"name": name, "projectKey": self.key, "type": type, "tags": []}
        self.datasets[name] |= {"params": {"connection": connection}, "formatType": format, "formatParams": {}}
        (self.place(name) / "schema.json").write_text("[]")
        (self.place(name) / "custom.json").write_text('{"kv": {}}')
        return {}

    @route("GET", "datasets/{}")
    def get_dataset(self, request, name):
        return {**find(self.datasets, name), "schema": {"columns": self.schema(name)}}

    def schema(self, name):
        return json.loads((self.place(name) / "schema.json").read_text())

    @route("PUT", "datasets/{}")
    def put_dataset(self, request, name):
        body = request.json
        require(body["name"] == name and body["type"] == find(self.datasets, name)["type"], "Another dataset")
        (self.place(name) / "schema.json").write_text(json.dumps(body.pop("schema")["columns"]))
        self.datasets[name] = body

    @route("GET", "datasets/{}/metadata")
    def get_metadata(self, request, name):
        tags = find(self.datasets, name)["tags"]
        return {"tags": tags, "custom": json.loads((self.place(name) / "custom.json").read_text())}

    @route("PUT", "datasets/{}/metadata")
    def put_metadata(self, request, name):
        find(self.datasets, name)["tags"] = request.json["tags"]
        (self.place(name) / "custom.json").write_text(json.dumps(request.json["custom"]))
        return {}

    @route("GET", "datasets/{}/uploaded/files")
    def list_uploads(self, request, name):
        require(find(self.datasets, name)["type"] == "UploadedFiles", "Not an upload dataset")
        return [{"path": path} for path in files_in(self.place(name) / "files")]

    @route("POST", "datasets/{}/uploaded/files")
    def upload(self, request, name):
        filename, content = request.file
        require({"path": filename} not in self.list_uploads(request, name), f"{filename} exists already")
        self._inside(self.place(name) / "files", filename).write_bytes(content)

    @route("DELETE", "datasets/{}/data")
    def clear_dataset(self, request, name):
        find(self.datasets, name)
        for file in (self.place(name) / "files").iterdir():
            file.unlink()
        return {}

    @route("DELETE", "datasets/{}")
    def delete_dataset(self, request, name):
        del self.datasets[find(self.datasets, name)["name"]]
        self._drop_store(name, request)

    # Managed folders

    @route("GET", "managedfolders/")
    def list_folders(self, request):
        return list(self.folders.values())

    @route("POST", "managedfolders/")
    def create_folder(self, request):
        id = secrets.token_hex(4)
        self._add_store(id, request.json["params"]["connection"])
        self.folders[id] = {**request.json, "id": id, "tags": []}
        return self.folders[id]

    @route("GET", "managedfolders/{}")
    def get_folder(self, request, id):
        return find(self.folders, id)

    @route("PUT", "managedfolders/{}")
    def put_folder(self, request, id):
        find(self.folders, id).update(request.json)

    @route("DELETE", "managedfolders/{}")
    def delete_folder(self, request, id):
        del self.folders[find(self.folders, id)["id"]]
        self._drop_store(id, request)
        return {}

    @route("GET", "managedfolders/{}/contents")
    def list_folder(self, request, id):
        return {"items": [{"path": f"/{path}"} for path in files_in(self._folder_file(id, ""))]}

    @route("GET", "managedfolders/{}/contents/{path}")
    def get_folder_file(self, request, id, path):
        require(self._folder_file(id, path).is_file(), f"{path} does not exist", 404)
        return self._folder_file(id, path).read_bytes()

    @route("POST", "managedfolders/{}/contents/{path}")
    def put_folder_file(self, request, id, path):
        self._folder_file(id, path).parent.mkdir(parents=True, exist_ok=True)
        self._folder_file(id, path).write_bytes(request.file[1])
        return {}

    @route("DELETE", "managedfolders/{}/contents/{path}")
    def delete_folder_file(self, request, id, path):
        self._folder_file(id, path).unlink()

    def _folder_file(self, id, path):
        return self._inside(self.place(find(self.folders, id)["id"]) / "files", path)

    # Recipes

    @route("GET", "recipes/")
    def list_recipes(self, request):
        return [{key: each["recipe"][key] for key in ("name", "projectKey", "tags")} for each in self.recipes.values()]

    @route("POST", "recipes/")
    def create_recipe(self, request):
        recipe = {**request.json["recipePrototype"], "tags": [], "params": {"envSelection": {"envMode": "INHERIT"}}}
        self._check_new(recipe["name"], self.recipes)
        return self._store_recipe({"recipe": recipe, "payload": request.json["creationSettings"]["script"]})

    @route("GET", "recipes/{}")
    def get_recipe(self, request, name):
        return find(self.recipes, name)

    @route("PUT", "recipes/{}")
    def put_recipe(self, request, name):
        require(request.json["recipe"]["type"] == find(self.recipes, name)["recipe"]["type"], "Another type")
        return self._store_recipe(request.json)

    def _store_recipe(self, whole):
        recipe = whole["recipe"]
        inputs, outputs = refs(recipe, "inputs"), refs(recipe, "outputs")
        require(recipe["type"] in ("python", "pyspark"), "Unknown type")
        require(outputs, "A recipe needs an output")
        require(len({*inputs, *outputs}) == len(inputs + outputs), "An item is named twice")
        require(recipe["params"]["envSelection"].get("envName") in (None, *CODE_ENVS), "Unknown code env")
        for ref in inputs + outputs:
            find(self.datasets | self.folders, ref)
        for ref in outputs:
            require(self.maker_of(ref) in (None, recipe["name"]), f"{ref} has a recipe already")
            require(self.datasets.get(ref, {}).get("type") != "UploadedFiles", f"{ref} cannot be written")
        self.recipes[recipe["name"]] = whole
        return {"name": recipe["name"]}

    def maker_of(self, ref):
        return next((name for name, each in self.recipes.items() if ref in refs(each["recipe"], "outputs")), None)

    @route("DELETE", "recipes/{}")
    def delete_recipe(self, request, name):
        del self.recipes[find(self.recipes, name)["recipe"]["name"]]

    # Zones

    @route("GET", "flow/zones")
    def list_zones(self, request):
        return list(self.zones.values())

    @route("POST", "flow/zones")
    def create_zone(self, request):
        id = secrets.token_hex(4)
        self.zones[id] = {**request.json, "id": id, "items": [], "shared": []}
        return self.zones[id]

    @route("POST", "flow/zones/{}/add-items")
    def add_to_zone(self, request, id):
        for item in request.json:
            find(find({"DATASET": self.datasets, "MANAGED_FOLDER": self.folders}, item["objectType"]), item["objectId"])
            self._leave_zones(item["objectId"])
            find(self.zones, id)["items"].append(item)
        return self.zones[id]

    @route("DELETE", "flow/zones/{}")
    def delete_zone(self, request, id):
        require(id != "default", "The default zone stays")
        del self.zones[find(self.zones, id)["id"]]

    # The library

    @route("GET", "libraries/contents")
    def library_tree(self, request, folder=None):
        return [
            {"name": item.name, **({"children": self.library_tree(request, item)} if item.is_dir() else {})}
            for item in (folder or self.library).iterdir()
        ]

    @route("GET", "libraries/contents/{path}")
    def read_library_file(self, request, path):
        require((file := self._inside(self.library, path)).is_file(), f"{path} does not exist", 404)
        as_base64 = request.query.get("dataEncoding") == "base64"
        return {"data": base64.b64encode(file.read_bytes()).decode() if as_base64 else file.read_text()}

    @route("POST", "libraries/contents/{path}")
    def write_library_file(self, request, path):
        self._inside(self.library, path).write_bytes(request.body)

    @route("POST", "libraries/folders/{path}")
    def add_library_folder(self, request, path):
        self._inside(self.library, path).mkdir()

    @route("DELETE", "libraries/contents/{path}")
    def delete_library_item(self, request, path):
        item = self._inside(self.library, path)
        shutil.rmtree(item) if item.is_dir() else item.unlink()

    # Builds

    @route("POST", "jobs/")
    def start_job(self, request):
        is_recursive = find({"RECURSIVE_FORCED_BUILD": True, "NON_RECURSIVE_FORCED_BUILD": False}, request.json["type"])
        order = {}

        def visit(ref):
            if (name := self.maker_of(ref)) and name not in order:
                for each in refs(self.recipes[name]["recipe"], "inputs") if is_recursive else ():
                    visit(each)
                order[name] = None

        for output in request.json["outputs"]:
            visit(output["id"])
        job = self.jobs[id := str(len(self.jobs))] = {"state": "DONE", "log": ""}
        for name in order:
            result = self._run(self.recipes[name])
            job["log"] += f"--- {name}\n{result.stdout}"
            if result.returncode:
                job["state"] = "FAILED"
                break
        return {"id": id}

    @route("GET", "jobs/{}/")
    def job_status(self, request, id):
        return {"baseStatus": {"state": find(self.jobs, id)["state"]}}

    @route("GET", "jobs/{}/log")
    def job_log(self, request, id):
        return find(self.jobs, id)["log"].encode()

    def _run(self, whole):
        recipe = whole["recipe"]
        require("${" not in whole["payload"], "Unknown DSS variable")
        stores = {
            ref: {**(self.datasets | self.folders)[ref], "place": str(self.place(ref)), "side": side}
            for side in ("inputs", "outputs")
            for ref in refs(recipe, side)
        }
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            shutil.copytree(self.library / "python", Path(scratch, "lib"))
            Path(scratch, "job").mkdir()
            Path(scratch, "job/script.py").write_text(whole["payload"])
            env = {name: os.environ[name] for name in ("PATH", "JAVA_HOME") if name in os.environ}
            env |= {"HOME": scratch, "TMPDIR": scratch, "COLUMNS": "300", "SPARK_LOCAL_IP": "127.0.0.1"}
            env["PYSPARK_SUBMIT_ARGS"] = "--master local[1] --conf spark.ui.enabled=false pyspark-shell"
            env["PYTHONPATH"] = f"{scratch}/lib:{Path(__file__).with_name('modules')}"
            env["STAND_IN_RECIPE"] = json.dumps({"type": recipe["type"], "stores": stores})
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            return subprocess.run([self.python, "script.py"], cwd=f"{scratch}/job", env=env, text=True, **pipes)
