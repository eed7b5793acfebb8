import json

import pytest
from bs4 import BeautifulSoup
from nbrail.formats.reports import render
from support.notebooks import code, markdown, notebook


def render_cells(directory, *cells):
    page = render(json.dumps(notebook(*cells)).encode(), "a.html", False, directory, str(directory))
    return BeautifulSoup(page, "html.parser")


def with_outputs(*bundles):
    return code("f()") | {
        "outputs": [{"output_type": "display_data", "data": data, "metadata": {}} for data in bundles]
    }


def test_report_embeds_only_media_files_inside_the_root(tmp_path):
    root = tmp_path.resolve() / "root"
    root.mkdir()
    for path in (root / "a b.png", root / "key.pem", root.parent / "outside.png"):
        path.write_bytes(b"abc")
    unresolved = ["key.pem", "../outside.png", "gone.png", "attachment:gone.png", "https://example.invalid/a.png"]
    source = " ".join(f"![]({url})" for url in ["a%20b.png", *unresolved]) + ' <img src="attachment:x.gif">'
    page = render_cells(
        root,
        markdown(source) | {"attachments": {"x.gif": {"image/gif": ["YW", "Jj"]}}},
        with_outputs({"text/html": '<img src="a b.png?v=2">'}),
    )
    png, gif = "data:image/png;base64,YWJj", "data:image/gif;base64,YWJj"
    assert [image["src"] for image in page.select("img")] == [png, *unresolved, gif, png]


def test_report_shows_text_as_jupyterlab_does(tmp_path):
    progress = {"output_type": "stream", "name": "stdout", "text": "10% of it\r99%\nab\bc costs $1 or $2\r\n"}
    page = render_cells(
        tmp_path,
        markdown("<script>alert(1)</script>\n\nText"),
        {"cell_type": "raw", "source": "<b>raw</b>", "metadata": {}},
        code("f()") | {"outputs": [progress], "metadata": {"jupyter": {"source_hidden": True}}},
        with_outputs({"application/json": {"a": "<b>"}, "text/plain": "JSON"}, {"text/html": "</div></div><i>open"}),
    )
    texts = [element.text.strip() for element in page.select(".jp-RenderedText pre")]
    assert texts == ["<b>raw</b>", "99% of it\nac costs $1 or $2", '{\n  "a": "<b>"\n}']
    assert page.select_one("details .jp-InputArea-editor").text.strip() == "f()"
    assert page.select_one("main .jp-Cell i").text == "open"
    assert page.select("script") == []


@pytest.mark.parametrize("mime_type", ["image/gif", "image/webp", "application/pdf"])
def test_report_shows_binary_output(tmp_path, mime_type):
    page = render_cells(tmp_path, with_outputs({mime_type: "YWJj", "text/plain": "fallback"}))
    assert page.select_one("main [src]")["src"] == f"data:{mime_type};base64,YWJj"
