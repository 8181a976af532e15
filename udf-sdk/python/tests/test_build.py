"""The parts of the build that need no Wasm."""

import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import build
import pytest
from wasmill_build import SDK, BuildError, packages, spans
from wasmill_build.cache import Cache
from wasmill_udf._failure import import_help


@pytest.fixture
def cache(tmp_path: Path) -> Cache:
    return new_build(tmp_path, "first")


def new_build(root: Path, name: str) -> Cache:
    (root / name).mkdir()
    return Cache(str(root / "cache"), scratch=root / name)


def fill(folder: Path) -> None:
    (folder / "file").write_text("whole")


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


def test_native_code_is_left_out_and_named_if_the_import_fails(
    tmp_path: Path, cache: Cache
) -> None:
    requirements = tmp_path / "requirements.txt"
    plain = write_wheel(tmp_path, "plain", "plain.py")
    requirements.write_text(plain + write_wheel(tmp_path, "quick", "quick.py", "_quick.abi3.so"))
    folder = packages.get(requirements, cache) / packages.PACKAGES
    files = sorted(path.name for path in folder.iterdir() if path.is_file())
    assert files == ["plain.py", "quick.py", packages.NATIVE]
    assert folder.is_relative_to(tmp_path / "first"), "a local wheel may change, so is not cached"

    native = json.loads((folder / packages.NATIVE).read_text())
    report = "ModuleNotFoundError: No module named '_quick'"
    assert import_help(report, native).startswith("\nhelp: quick needs a native extension")
    assert "requirements.txt" in import_help(report.replace("_quick", "absent"), native)
    assert import_help("ValueError: '_quick'", native) == ""


def test_only_requirements_from_an_index_are_cached() -> None:
    cached = [
        "idna",
        "pyyaml[extra]>=6,<7 ; python_version >= '3.10'",
        "idna==3.10 \\",
        "--hash=sha256:00",
        "--index-url https://example.org/simple",
    ]
    others = ["-r more.txt", "-e lib", "-f wheels", ".", "lib/", "a @ file:a", "a-1.tar.gz", "${A}"]
    assert [line for line in cached + others if packages.is_from_an_index(line.encode())] == cached


def test_builds_that_start_together_fill_an_entry_once(tmp_path: Path) -> None:
    filled = []

    def get(name: str) -> str:
        def count(folder: Path) -> None:
            filled.append(name)
            fill(folder)

        return (new_build(tmp_path, name).entry("kind", [b"same"], count) / "file").read_text()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(get, "abcdefgh")) == ["whole"] * 8
    assert len(filled) == 1


def test_a_failure_leaves_no_entry(cache: Cache) -> None:
    def fail(folder: Path) -> None:
        (folder / "half").touch()
        raise BuildError

    with pytest.raises(BuildError):
        cache.entry("kind", [], fail)
    assert [path.name for path in cache.entry("kind", [], fill).iterdir()] == ["file"]


def test_an_idle_entry_goes_when_another_is_made(cache: Cache) -> None:
    idle, used = cache.entry("kind", [b"idle"], fill), cache.entry("kind", [b"used"], fill)
    for entry in idle, used:
        os.utime(entry, (0, 0))
    cache.entry("kind", [b"used"], fill)
    new = cache.entry("kind", [b"new"], fill)
    assert {path for path in new.parent.iterdir() if path.is_dir()} == {used, new}


def test_a_cache_that_others_can_write_to_is_not_used(tmp_path: Path) -> None:
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache").chmod(0o777)
    assert new_build(tmp_path, "own").entry("kind", [], fill).is_relative_to(tmp_path / "own")
    assert not any((tmp_path / "cache").iterdir())


def test_a_folder_that_is_no_project_is_refused(tmp_path: Path, cache: Cache) -> None:
    with pytest.raises(BuildError, match=r"has no functions\.py"):
        build.plan(tmp_path, tmp_path / "module.wasm", cache)


def section(kind: int, body: bytes) -> bytes:
    return bytes([kind]) + spans.leb128(len(body)) + body


def test_spans_become_lists_in_type_sections_alone() -> None:
    wit = spans.in_wit((SDK / "wasmill.wit").read_text())
    assert wit.count("tuple<u32, u32>") == len(spans.SPANS)
    assert spans.leb128(300) == b"\xac\x02"

    def component(type_: bytes) -> bytes:
        # The first section's size takes one byte less once it has a list.
        types = section(7, bytes(124) + type_) + section(7, type_)
        return b"\0asm\x0d\0\1\0" + section(1, spans.PAIR_OF_U32 * 9000) + types

    assert spans.as_lists(component(spans.PAIR_OF_U32)) == component(spans.LIST_OF_U8)
    with pytest.raises(BuildError, match="other types than expected"):
        spans.as_lists(component(b""))
