import json

import pytest

from tests.project.helpers import notebook


def sources(path):
    return [
        "".join(cell["source"])
        for cell in json.loads(path.read_bytes())["cells"]
        if cell["cell_type"] == "code"
    ]


def test_cells_share_a_scope_and_all_else_stays(migrate, out):
    def cells(name):
        return [
            f"%matplotlib inline\nimport {name}",
            f"%%time\nfirst = {name}.float32  # é\n",
            "%%bash\necho (",
            f"for i in range(2):\n    !echo it's {{i}} \\\n      more\n    rest = (i\n    % 2)\n"
            f"%time second = {name}.int64",
            'files = !ls\nlen?\ntext = """\n%not magic\n"""',
            "",
        ]

    assert not migrate({"a.ipynb": notebook(*cells("torch"), scale=1e-05)}).findings
    assert (out / "a.ipynb").read_text() == notebook(*cells("paddle"), scale=1e-05)


def test_support_code_is_imported_before_its_use(migrate, out):
    migrate({"lab/a.ipynb": notebook("import torch", "x = torch.zeros(2, 2)", "x.max(1)")})
    cells = sources(out / "lab/a.ipynb")
    assert "import paddle_compat as compat" in cells[0]
    assert cells[2] == "compat.max(x, 1)"
    assert (out / "lab/paddle_compat.py").exists()


def test_findings_name_the_cell_and_point_into_the_file(migrate, source, out):
    text = notebook(
        "import torch\n!pip install torch", "print 'old'", "%%time\n\ntorch.no_such_function()", "torch.int64"
    )
    findings = migrate({"a.ipynb": text}).findings
    assert [(finding.code, finding.message.partition(":")[0]) for finding in findings] == [
        ("M312", "cell 1, line 2"),
        ("M201", "cell 3, line 1"),
        ("M101", "cell 4, line 3"),
    ]
    for finding, expected in zip(findings, ["pip install", "print 'old'", "no_such_function"]):
        assert expected in text.split("\n")[finding.line - 1]
    cells = sources(out / "a.ipynb")
    assert cells[1] == "print 'old'" and cells[2].startswith("%%time\n") and cells[3] == "paddle.int64"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: json.dumps(json.loads(text)),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: json.dumps(json.loads(text), indent="\t"),
    ],
    ids=["one line", "bom and crlf", "tabs"],
)
def test_the_layout_of_the_file_stays(migrate, out, save):
    migrate({"a.ipynb": save(notebook("import torch\ntorch.float32, 'é'"))})
    assert (out / "a.ipynb").read_bytes() == save(notebook("import paddle\npaddle.float32, 'é'")).encode()


def test_another_language_is_left_alone(migrate):
    migration = migrate({"a.ipynb": notebook("x <- torch::ones(1)", kernelspec={"language": "R"})})
    assert not migration.changed and not migration.findings
