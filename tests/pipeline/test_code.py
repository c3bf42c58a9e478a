import ast
import importlib.metadata
import io
import shutil
import tokenize
from pathlib import Path

import pytest

from bayesmake.pipeline import code
from bayesmake.pipeline.catalogue import STEPS

DRAWS = "the draws"


def forget():
    for remembering in (code.code_digest, code.sampler_digest, code._read, code._file, code._version):
        remembering.cache_clear()


def digests():
    forget()
    return {(step, code.code_digest(step)) for step in STEPS} | {(DRAWS, code.sampler_digest())}


def changed_by(edit):
    before = digests()
    edit()
    return {step for step, _ in digests() - before}


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr(code, "_PACKAGE", shutil.copytree(Path(code.__file__).parents[1], tmp_path / "bayesmake"))
    yield code._PACKAGE
    forget()


def append(file, text):
    file.write_text(file.read_text() + text)


@pytest.mark.parametrize(
    ("file", "changed", "unchanged"),
    [
        ("engine/sampler.py", {"sample", DRAWS}, {"convert", "inspect", "compile", "bind"}),
        ("engine/selfcheck.py", {"sample"}, {DRAWS}),
        ("engine/netcdf.py", {"sample", "diagnose"}, {DRAWS}),
        ("checks/shared/psis.py", {"loo"}, {"sample", "bind", "diagnose"}),
        ("report/style.py", {"present", "report"}, {"sample", "loo", "diagnose"}),
        ("checks/mle/__init__.py", {"mle", "present", "report"}, {"sample", "loo"}),
        ("page/methods.py", {"report"}, {"sample", "present"}),
        ("page/html.py", {"report"}, {"sample", "present"}),
        ("cli.py", set(), {"sample", "compile", "report"}),
    ],
)
def test_a_steps_digest_follows_the_code_that_it_uses(package, file, changed, unchanged):
    steps = changed_by(lambda: append(package / file, "EDITED = 1\n"))
    assert steps >= changed
    assert steps.isdisjoint(unchanged)


def test_comments_docstrings_and_layout_change_no_digest(package):
    def edit():
        for file in (package / "engine").glob("*.py"):
            file.write_text(file.read_text().replace('\n    """', '\n\n    """Reworded. ', 1) + "\n# A comment.\n")

    assert changed_by(edit) == set()


def test_only_prose_is_left_out_of_any_module_and_every_import_is_found():
    for file in code._PACKAGE.rglob("*.py"):
        text = file.read_text(encoding="utf-8")
        lines, nodes = text.splitlines(), list(ast.walk(ast.parse(text)))
        for node in nodes:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and node.value.value != Ellipsis:
                lines[node.lineno - 1 : node.end_lineno] = [""] * (node.end_lineno - node.lineno + 1)
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.COMMENT:
                lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
        assert code.without_prose(text).splitlines() == [line.rstrip() for line in lines if line.strip()], file
        imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
            imported |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        assert set(code._read(file)[1]) == imported, file


@pytest.mark.parametrize(
    ("library", "changed", "unchanged"),
    [
        ("numpy", {"convert", "bind", DRAWS, "diagnose", "loo"}, {"compile"}),
        ("scipy", {"diagnose", "loo", "mle"}, {"compile"}),
        ("pandas", {"convert", "bind", "diagnose"}, {DRAWS}),
        ("pyarrow", {"convert"}, {DRAWS}),
        ("matplotlib", {"present"}, {"sample", DRAWS, "loo"}),
    ],
)
def test_a_new_library_reruns_the_steps_that_use_it(package, monkeypatch, library, changed, unchanged):
    def upgraded(name):
        return importlib.metadata.version(name) + "+1" * (name == library)

    steps = changed_by(lambda: monkeypatch.setattr(code, "version", upgraded))
    assert steps >= changed
    assert steps.isdisjoint(unchanged)
