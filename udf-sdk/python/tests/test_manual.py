"""The code in the manual's page."""

import json
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
from wasmill_udf._module import EXPORTS, Module

PAGE = Path(__file__).resolve().parents[3] / "docs" / "reference" / "sdk" / "python.md"


def test_its_functions_export_and_its_tests_pass(monkeypatch: pytest.MonkeyPatch) -> None:
    manual = ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", manual)
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    exec(code, vars(manual))
    module = Module(export for export in EXPORTS if export.target.__module__ == "manual")
    assert len(json.loads(module.manifest())["functions"]) == code.count("@udf.")
    manual.test_the_first_value_starts_the_minute()
    manual.test_a_repeated_value_counts_once()
