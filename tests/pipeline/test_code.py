import importlib.metadata
import shutil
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
