"""The parts of the build that need no Wasm."""

import zipfile
from pathlib import Path

import build
import pytest


def write_wheel(folder: Path, name: str, *files: str) -> str:
    info = f"{name}-1.dist-info"
    path = folder / f"{name}-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
        for file in files:
            wheel.writestr(file, "")
    return f"./{path.name}\n"


def test_native_code_is_left_out_and_named_if_the_import_fails(tmp_path: Path) -> None:
    requirements, packages = tmp_path / "requirements.txt", tmp_path / "packages"
    plain = write_wheel(tmp_path, "plain", "plain.py")
    requirements.write_text(plain + write_wheel(tmp_path, "quick", "quick.py", "_quick.abi3.so"))
    native = build.install(requirements, packages)
    assert sorted(path.name for path in packages.iterdir() if path.is_file()) == [
        "plain.py",
        "quick.py",
    ]
    output = build.FENCE.join(["noise", "ModuleNotFoundError: No module named '_quick'", "noise"])
    assert build.explain(output, native).splitlines() == [
        "ModuleNotFoundError: No module named '_quick'",
        "help: quick needs a native extension, which cannot run in Wasm",
    ]
    assert "requirements.txt" in build.explain(output.replace("_quick", "absent"), native)


def test_a_folder_that_is_no_project_is_refused(tmp_path: Path) -> None:
    with pytest.raises(build.BuildError, match=r"has no functions\.py"):
        build.build(tmp_path, tmp_path / "module.wasm")


def section(kind: int, body: bytes) -> bytes:
    return bytes([kind]) + build.leb128(len(body)) + body


def test_spans_become_lists_in_type_sections_alone() -> None:
    assert build.wit_with_spans().count("tuple<u32, u32>") == len(build.SPANS)
    assert build.leb128(300) == b"\xac\x02"

    def component(type_: bytes) -> bytes:
        # The first section's size takes one byte less once it has a list.
        types = section(7, bytes(124) + type_) + section(7, type_)
        return b"\0asm\x0d\0\1\0" + section(1, build.PAIR_OF_U32 * 9000) + types

    assert build.spans_as_lists(component(build.PAIR_OF_U32)) == component(build.LIST_OF_U8)
    with pytest.raises(build.BuildError, match="other types than expected"):
        build.spans_as_lists(component(b""))
