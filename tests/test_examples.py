"""Every public name is documented, and every example in a docstring runs."""

import doctest
import importlib
import inspect
from pathlib import Path

import polars as pl
import pytest
from docstring_parser import google

import zoo

ROOT = Path(zoo.__file__).parent
PUBLIC = ("", ".elections", ".relevance", ".runs", ".support", ".training", ".trending")
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.rglob("*.py"))
    if ">>> " in path.read_text()
]


@pytest.mark.parametrize("package", PUBLIC)
def test_public_functions_have_arguments_returns_and_an_example(package):
    module = importlib.import_module(f"zoo{package}")
    for name in module.__all__:
        if inspect.isfunction(function := getattr(module, name)):
            signature, doc = inspect.signature(function), google.parse(function.__doc__)
            assert [p.arg_name.lstrip("*") for p in doc.params] == [*signature.parameters], name
            assert doc.returns or signature.return_annotation is None, name
            assert ">>> " in function.__doc__, name


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples(name, tmp_path, monkeypatch):
    for banner in ("PROGRESS_BAR", "MODEL_SUMMARY"):  # Lightning's, on standard output
        monkeypatch.setenv(f"PL_TRAINER_ENABLE_{banner}", "False")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    finder, module = doctest.DocTestFinder(), importlib.import_module(name)
    for number, example in enumerate(finder.find(module, extraglobs={"zoo": zoo, "pl": pl})):
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        runner.run(example)
    assert (runner.failures, runner.tries > 0) == (0, True)
