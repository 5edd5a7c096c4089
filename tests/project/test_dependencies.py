"""Requirements in each format, as pairs of before and after."""

import pytest
import tomli
import yaml

from tests.project.helpers import NATIVE, SUPPORT, places

PAIRS = {
    "requirements.txt": (
        "# torch is needed\nnumpy\nTorch >= 1.4  # core\ntorchvision==0.5.0\npytest\n",
        "# torch is needed\nnumpy\npaddlepaddle==3.3.1  # core\npillow\npytest\n",
    ),
    "requirements/gpu.in": (
        "--index-url https://download.pytorch.org/whl/cu118\ntorch[opt]==2.1.0+cu118 ; os_name == 'posix'\n"
        "Pillow>=9\ngit+https://github.com/pytorch/vision.git@v0.2",
        "paddlepaddle==3.3.1; os_name == 'posix'\nPillow>=9\n",
    ),
    "dev-requirements.txt": (
        b"\xef\xbb\xbf# caf\xe9\r\nhttp://example.invalid/torch-1.4.0-cp36-linux_x86_64.whl\r\nnumpy\ntqdm",
        b"\xef\xbb\xbf# caf\xe9\r\npaddlepaddle==3.3.1\r\nnumpy\ntqdm",
    ),
    "pyproject.toml": (
        '[project]\nname = "torch"\nkeywords = ["torch"]\ndependencies = [\n    "torch>=2",  # core\n'
        '    "numpy",\n]\n'
        '[project.optional-dependencies]\nimages = ["torchvision"]\n',
        '[project]\nname = "torch"\nkeywords = ["torch"]\ndependencies = [\n'
        '    "paddlepaddle==3.3.1",  # core\n    "numpy",\n]\n'
        '[project.optional-dependencies]\nimages = ["pillow"]\n',
    ),
    "poetry/pyproject.toml": (
        '[tool.poetry.dependencies]\npython = "^3.9"\ntorch = { version = "^2.0", source = "cpu" }\n',
        '[tool.poetry.dependencies]\npython = "^3.9"\npaddlepaddle = "==3.3.1"\n',
    ),
    "setup.py": (
        "NEEDS = ['é', 'torch>=1.0']\nNEEDS.append('tqdm')\nEXTRAS = {}\nEXTRAS['all'] = [\"torchvision\"]\n"
        "setup(name='torch', keywords=['torch'], install_requires=NEEDS, extras_require=EXTRAS)\n",
        "NEEDS = ['é', 'paddlepaddle==3.3.1']\nNEEDS.append('tqdm')\nEXTRAS = {}\n"
        "EXTRAS['all'] = [\"pillow\"]\n"
        "setup(name='torch', keywords=['torch'], install_requires=NEEDS, extras_require=EXTRAS)\n",
    ),
    "setup.cfg": (
        "[metadata]\nkeywords =\n\ttorch\n[options]\ninstall_requires =\n\ttorch>=1\n\tnumpy\n"
        "[options.extras_require]\nimages = torchvision; tqdm\n",
        "[metadata]\nkeywords =\n\ttorch\n[options]\ninstall_requires =\n\tpaddlepaddle==3.3.1\n\tnumpy\n"
        "[options.extras_require]\nimages =\n    pillow\n    tqdm\n",
    ),
    "environment.yml": (
        "channels:\n  - pytorch\ndependencies:\n  - pytorch::pytorch=1.4.0=py3.7_0\n  - cpuonly\n"
        "  - numpy\nprefix: x\n",
        "channels:\n  - pytorch\ndependencies:\n  - numpy\n  - pip\n  - pip:\n      - paddlepaddle==3.3.1\n"
        "prefix: x\n",
    ),
    "conda.yaml": (
        "dependencies:\n- pytorch >=1.4\n- pip\n- pip:\n  - torchvision\n  - tqdm",
        "dependencies:\n- pip\n- pip:\n  - paddlepaddle==3.3.1\n  - pillow\n  - tqdm",
    ),
    "notes.txt": ("torch\n", "torch\n"),
}


@pytest.mark.parametrize("name", PAIRS)
def test_pytorch_is_replaced(migrate, out, name):
    before, after = PAIRS[name]
    assert len(migrate({name: before}).findings) == ("cu118" in str(before))
    assert (out / name).read_bytes() == (after if isinstance(after, bytes) else after.encode())


def test_oneflow_gets_what_it_does_not_declare(migrate, out):
    migration = migrate(
        {name: PAIRS[name][0] for name in PAIRS} | {"requirements.txt": "torch\nnumpy==2.1\n"},
        "oneflow",
        source_version="2.1",
    )
    expected = ["oneflow==0.9.0", "numpy<2", "nvidia-cudnn-cu11==8.5.0.96", "nvidia-cublas-cu11==11.10.3.66"]
    assert (out / "requirements.txt").read_text().split()[:4] == expected
    assert tomli.loads((out / "pyproject.toml").read_text())["project"]["dependencies"][:4] == expected
    assert yaml.safe_load((out / "environment.yml").read_text())["dependencies"][-1] == {"pip": expected}
    assert str(expected)[1:-1] in (out / "setup.py").read_text()
    assert places(migration) == [("requirements.txt", 2, "M301")]


def test_what_cannot_be_replaced_is_reported(migrate, out):
    files = {
        "requirements.txt": "timm\npytorch-lightning==2\ntorch=1.4\n",
        "requirements-lock.txt": "torch==2.1.0 \\\n    --hash=sha256:00 \\\n    --hash=sha256:11\nnumpy\n",
        "uv.lock": '[[package]]\nname = "torch"\n',
        "sub/pyproject.toml": "[project]\ndependencies = ['torch'\n",
    }
    assert [(path, code) for path, _, code in places(migrate(files))] == [
        ("requirements-lock.txt", "M301"),
        ("requirements.txt", "M106"),
        ("requirements.txt", "M106"),
        ("requirements.txt", "M301"),
        ("sub/pyproject.toml", "M308"),
        ("uv.lock", "M301"),
    ]
    assert (out / "requirements-lock.txt").read_text() == "paddlepaddle==3.3.1\nnumpy\n"


@pytest.mark.parametrize(
    "pin, version", [("==0.3.1.post2", "0.3"), (">=0.3,<1.0", "0.4"), ("~=1.4.0", "1.4")]
)
def test_a_pin_gives_the_source_version(migrate, pin, version):
    migration = migrate({"a.py": NATIVE, "requirements.txt": f"numpy\ntorch{pin}\n"})
    assert (migration.source_version, migration.source_version_basis) == (
        version,
        f"`torch{pin}` in requirements.txt:2",
    )
    assert migrate(source_version="1.9").source_version == "1.9"


def test_the_pin_of_one_part_does_not_decide_for_the_others(migrate):
    migration = migrate({"a.py": NATIVE, "old/b.py": NATIVE, "old/requirements.txt": "torch==0.3.1\n"})
    assert migration.source_version != "0.3"
    assert places(migration) == [("old/requirements.txt", 1, "M301")]


def test_a_list_of_single_modules_needs_the_support_module(migrate):
    assert places(migrate({"a.py": SUPPORT, "setup.py": "setup(py_modules=['a'])\n"})) == [
        ("setup.py", 1, "M301")
    ]


def test_a_lower_bound_gives_no_version(migrate):
    assert "requirements" not in migrate({"requirements.txt": "torch>=0.3\n"}).source_version_basis


def test_modernising_leaves_dependencies_alone(migrate):
    assert migrate({name: before for name, (before, _) in PAIRS.items()}, "torch").changed == []


def test_a_cuda_pin_gets_the_line_that_installs_the_gpu_build(migrate):
    files = {
        "requirements.txt": "numpy\ntorch==2.1.0+cu118\n",
        "a/requirements.txt": "--extra-index-url https://download.pytorch.org/whl/cu121\ntorch\n",
        "b/requirements.txt": "torch==2.1.0+cpu  # or torch==2.1.0+cu118\n",
        "environment.yml": "dependencies:\n  - pytorch\n  - pytorch-cuda=12.1\n",
        "pyproject.toml": '[project]\ndependencies = ["torch"]\n[[tool.uv.index]]\n'
        'url = "https://download.pytorch.org/whl/cu126"\n',
    }
    migration = migrate(files)
    expected = {"a/requirements.txt": 1, "environment.yml": 3, "pyproject.toml": 4, "requirements.txt": 2}
    assert {path: line for path, line, _ in places(migration)} == expected
    assert all("pip install paddlepaddle-gpu==3.3.1 -i " in each.hint for each in migration.findings)


@pytest.mark.parametrize(
    "target, version, is_reported",
    [
        ("paddle", "3.7", True),
        ("paddle", "3.12", False),
        ("oneflow", "3.12", True),
        ("oneflow", "3.10", False),
    ],
)
def test_python_pins_that_rule_the_target_out_are_reported(migrate, target, version, is_reported):
    following = f"3.{int(version[2:]) + 1}"
    files = {
        ".python-version": f"{version}.4\n",
        "Dockerfile": f"FROM python:{version}-slim\n",
        "Pipfile": f'[requires]\npython_version = "{version}"\n',
        "a/pyproject.toml": f'[tool.poetry.dependencies]\npython = ">={version},<{following}"\n',
        "environment.yml": f"dependencies:\n  - python={version}\n",
        "pyproject.toml": f'[project]\nrequires-python = "=={version}.*"\n',
        "setup.py": f'setup(python_requires="~={version}.0")\n',
    }
    assert [path for path, _, _ in places(migrate(files, target))] == list(files) * is_reported
