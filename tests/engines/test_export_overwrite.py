import pytest
from nbrail.formats.export_checksum import add_checksum, find_overwrite_conflict

EXPORT = add_checksum("# Exported by nbrail.\nFROM python\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (EXPORT, None),
        (EXPORT.replace("\n", "\r\n"), None),
        ("", None),
        (EXPORT.replace("python", "mine"), "was edited after it was exported"),
        (f"{EXPORT}RUN mine\n", "was edited after it was exported"),
        ("# Exported by nbrail.\n", "has no checksum, so it may have been edited after it was exported"),
        ("FROM mine", "exists, and is not from nbrail"),
    ],
)
def test_conflict_is_found_unless_export_is_unedited(tmp_path, text, expected):
    (tmp_path / "Dockerfile").write_text(text)
    assert find_overwrite_conflict(tmp_path / "Dockerfile") == expected


def test_export_replaces_edited_file_only_with_force(project):
    project.write("fit.py", "print(1)")
    for kind, name in (("airflow", "fit_dag.py"), ("dockerfile", "Dockerfile")):
        project.cli("export", kind, "fit.py")
        project.cli("export", kind, "fit.py")
        exported = (project / name).read_text()
        project.write(name, f"{exported}# mine\n")
        assert f"{name} was edited after it was exported" in project.refusal("export", kind, "fit.py", "-o", name)
        assert (project / name).read_text().endswith("# mine\n")
        project.cli("export", kind, "fit.py", "--force")
        assert (project / name).read_text() == exported
