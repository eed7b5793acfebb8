import json
from random import Random

import pytest
from fixtures.pipeline_files import (
    ELYRA,
    chain,
    edit_at_random,
    edited,
    elyra,
    essence,
    node,
    read,
    saved,
    with_supernode,
    write,
)
from nbrail.errors import BadInput
from nbrail.model.document import DocumentStep, Group, PipelineDocument, Position
from nbrail.model.pipeline import Parameter

COMPONENT = node("k", "a", filename={"widget": "string", "value": "x"}) | {"op": "url-catalog:0123456789ab"}
SAMPLES = {f"version {version}": chain(version) for version in (0, 3, 7, 8)}
SAMPLES |= {"supernode": with_supernode(), "component": elyra(node("a"), COMPONENT), "empty": ""}
SAMPLES["windows"] = "\ufeff" + chain().replace("\n", "\r\n") + "\r\n"


def setting(step, **fields):
    return lambda _, steps: vars(steps[step]).update(fields)


def nodes_of(text):
    return {each["id"]: each for flow in json.loads(text.lstrip("\ufeff"))["pipelines"] for each in flow["nodes"]}


def assert_well_formed(text):
    """As Elyra's canvas needs it: each link, port and comment refers to something in the right flow."""
    flows = {flow["id"]: flow for flow in json.loads(text.lstrip("\ufeff"))["pipelines"]}
    inner = []
    for flow in flows.values():
        nodes = {each["id"]: each for each in flow["nodes"]}
        for each in nodes.values():
            for link in (link for port in each.get("inputs", ()) for link in port.get("links", ())):
                assert link["port_id_ref"] in [port["id"] for port in nodes[link["node_id_ref"]]["outputs"]]
            if each["type"] == "super_node":
                inner.append(flows[each["subflow_ref"]["pipeline_id_ref"]])
                bindings = sorted(one["id"] for one in inner[-1]["nodes"] if one["type"] == "binding")
                assert sorted(port["subflow_node_ref"] for port in each["inputs"] + each["outputs"]) == bindings
        for comment in flow["app_data"]["ui_data"].get("comments", ()):
            assert all(each["node_ref"] in nodes for each in comment.get("associated_id_refs", ()))
    assert len(inner) == len(flows) - 1


@pytest.mark.parametrize("name", SAMPLES)
def test_an_unchanged_document_gives_the_same_text(name):
    assert edited(ELYRA, SAMPLES[name], lambda *_: None) == SAMPLES[name]


@pytest.mark.parametrize(
    "text", [chain(), SAMPLES["windows"], chain().replace("  ", "\t"), chain().replace("  ", "    ")]
)
def test_moving_a_node_changes_one_line(text):
    assert edited(ELYRA, text, setting("a", position=Position(x=99, y=20))) == text.replace('s": 10', 's": 99', 1)


@pytest.mark.parametrize(
    ("version", "expected"), [(3, ["A=b=c"]), (7, ["A=b=c"]), (8, [{"env_var": "A", "value": "b=c"}])]
)
def test_a_new_node_has_the_shape_of_the_files_version(version, expected):
    step = DocumentStep(id="new", name="n", run="n.R", env={"A": "b=c"}, needs=["c"])
    written = nodes_of(edited(ELYRA, chain(version), lambda document, _: document.steps.append(step)))["new"]
    data = written["app_data"]
    assert (data if version < 4 else data["component_parameters"])["env_vars"] == expected
    assert (written["op"], written["inputs"][0]["links"][0]["node_id_ref"]) == ("execute-r-node", "c")
    assert data["ui_data"]["y_pos"] > 20


def test_what_elyra_has_no_field_for_goes_under_our_key_and_counts(tmp_path):
    def change(document, steps):
        document.parallel = True
        vars(steps["a"]).update(retries=2, memory="1500MB", inputs=[], cpu=2)

    text = edited(ELYRA, chain(), change)
    data = nodes_of(text)["a"]["app_data"]
    assert data["nbrail"] == {"inputs": [], "retries": 2, "memory": "1500MB"}
    assert data["component_parameters"] == {"filename": "a.py", "dependencies": [], "cpu": 2, "memory": 2}
    pipeline = saved(tmp_path / "p.pipeline", text)
    assert (pipeline.parallel, pipeline.steps[0].retries, pipeline.steps[0].memory) == (True, 2, 1_500_000_000)
    # A later change in Elyra's editor wins.
    assert read(ELYRA, text.replace('"memory": 2', '"memory": 8')).document.steps[0].memory == 8


@pytest.mark.parametrize(("runtime", "in_elyras_field"), [("KUBEFLOW_PIPELINES", ["n"]), (None, [])])
def test_parameters_go_into_elyras_field_only_where_it_takes_them(runtime, in_elyras_field):
    parameters = [Parameter(name="n", type="integer", default=1), Parameter(name="years", type="list", default=[2013])]

    def change(document, steps):
        document.parameters, steps["a"].env_params = parameters, ["n"]

    text = chain().replace('"version": 8', f'"version": 8, "runtime_type": {json.dumps(runtime)}')
    text = edited(ELYRA, text, change)
    stored = json.loads(text)["pipelines"][0]["app_data"]["properties"].get("pipeline_parameters", [])
    assert [each["name"] for each in stored] == in_elyras_field
    assert nodes_of(text)["a"]["app_data"]["component_parameters"].get("pipeline_parameters", []) == in_elyras_field
    document = read(ELYRA, text).document
    assert (document.parameters, document.steps[0].env_params) == (parameters, ["n"])


def test_renaming_sets_the_label_and_others_keep_their_names():
    text = elyra(node("a"), node("b", filename="a.py"))
    text = edited(ELYRA, text, setting("a", name="First"))
    assert nodes_of(text)["a"]["app_data"]["label"] == nodes_of(text)["a"]["app_data"]["ui_data"]["label"] == "First"
    assert [step.name for step in read(ELYRA, text).document.steps] == ["First", "a_2"]


def test_grouping_and_ungrouping_keep_the_links():
    def group(document, steps):
        document.groups = [Group(id="outer", label="Outer"), Group(id="inner", label="Inner", group="outer")]
        steps["b"].group = "inner"

    grouped = edited(ELYRA, chain(), group)
    assert_well_formed(grouped)
    assert [(step.needs, step.group) for step in read(ELYRA, grouped).document.steps] == [
        ([], None),
        (["a"], "inner"),
        (["a", "b"], None),
    ]
    flat = edited(ELYRA, grouped, lambda document, _: document.groups.clear())
    assert (list(nodes_of(flat)), read(ELYRA, flat).document) == (["a", "b", "c"], read(ELYRA, chain()).document)


def test_grouping_keeps_the_run_order():
    def group(document, steps):
        document.groups = [Group(id="group", label="Group")]
        steps["a"].group = steps["c"].group = "group"

    grouped = edited(ELYRA, chain(), group)
    assert [step.id for step in read(ELYRA, grouped).document.steps] == ["a", "b", "c"]
    assert list(nodes_of(edited(ELYRA, grouped, lambda document, _: document.groups.clear()))) == ["a", "b", "c"]


def test_a_new_link_leaves_other_links_and_bindings_alone():
    before, after = (
        nodes_of(with_supernode()),
        nodes_of(edited(ELYRA, with_supernode(), setting("d", needs=["c", "a"]))),
    )
    assert after["d"]["inputs"][0]["links"].pop()["node_id_ref"] == "a"
    assert after == before


def test_paths_from_the_root_stay_so(tmp_path):
    path = tmp_path / "pipelines/p.pipeline"
    saved(path, text := elyra(node("a", version=1, filename="code/a.py"), version=1), "../code/a.py")
    text = edited(path, text, setting("a", run="../code/new.py"))
    assert nodes_of(text)["a"]["app_data"]["filename"] == "code/new.py"
    assert read(path, text).document.steps[0].run == "../code/new.py"


def test_a_component_keeps_its_arguments():
    written = nodes_of(edited(ELYRA, SAMPLES["component"], setting("k.py", name="Renamed", needs=[], disabled=True)))[
        "k"
    ]
    assert (written["op"], written["app_data"]["label"]) == (COMPONENT["op"], "Renamed")
    assert written["app_data"]["component_parameters"] == COMPONENT["app_data"]["component_parameters"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"condition": False}, "cannot hold its condition"),
        ({"component": "catalog:1"}, "only Elyra can add"),
        ({"kubernetes": {"unknown": 1}}, "steps > a > settings > kubernetes cannot be written"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(fields, message):
    with pytest.raises(BadInput, match=message):
        edited(ELYRA, chain(), setting("a", **fields))


@pytest.mark.parametrize("text", ["{", "{}", "[]", elyra(node("a"), node("a"))])
def test_broken_text_is_never_overwritten(text):
    with pytest.raises(BadInput, match="nothing was changed"):
        write(ELYRA, text, PipelineDocument())


def edit_and_check(random, path, text, rounds):
    reading = read(path, text)
    for _ in range(rounds):
        document = reading.document
        for _ in range(random.randint(1, 4)):
            edit_at_random(random, document)
        reading = write(path, reading.text, document)
        assert essence(reading.document) == essence(document)
        assert_well_formed(reading.text or chain())
    return reading.text


@pytest.mark.parametrize("name", SAMPLES)
def test_random_edits_read_back(name):
    for seed in range(15):
        text = edit_and_check(Random(seed), ELYRA, SAMPLES[name], 8)
        assert ('"vendor"' in text) == ('"vendor"' in SAMPLES[name])


def test_public_files_survive_writing(shared):
    paths = sorted((shared / "cases/elyra").glob("*.pipeline"))
    assert len(paths) == 35
    for seed, path in enumerate(paths):
        text = path.read_text()
        assert edited(path, text, lambda *_: None) == text
        expected = json.loads(text)
        expected["pipelines"][0]["app_data"].setdefault("properties", {})["description"] = "New"
        assert json.loads(edited(path, text, lambda document, _: setattr(document, "description", "New"))) == expected
        edit_and_check(Random(seed), path, text, 6)
