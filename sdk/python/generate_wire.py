#!/usr/bin/env python3
"""Writes the generated files of `leaseq._wire` from the .proto files. It needs grpcio-tools.

With --check it writes nothing, and fails if they are out of date.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROTO = HERE.parents[1] / "proto/leaseq/v1"
WIRE = HERE / "src/leaseq/_wire"
NOTICE = "# Written by generate_wire.py from the .proto files. Do not edit.\n"
BYTES_PER_LINE = 48


def one_proto_file() -> str:
    """All the files as one, so that their types share a module and import nothing."""
    texts = "".join(path.read_text() for path in sorted(PROTO.glob("*.proto")))
    types = re.sub(r"^(syntax|package|import) .*$", "", texts, flags=re.MULTILINE)
    return f'syntax = "proto3";\npackage leaseq.v1;\n{types}'


def generate(folder: Path) -> dict[str, str]:
    (folder / "wire.proto").write_text(one_proto_file())
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "wire.proto"]
    subprocess.run([*protoc, "--pyi_out=.", "--descriptor_set_out=set"], cwd=folder, check=True)
    data = (folder / "set").read_bytes()
    starts = range(0, len(data), BYTES_PER_LINE)
    lines = "".join(f"    {data[start : start + BYTES_PER_LINE]!r}\n" for start in starts)
    return {
        "descriptor.py": f"{NOTICE}FILE_DESCRIPTOR_SET = (\n{lines})\n",
        "__init__.pyi": f"{NOTICE}# mypy: ignore-errors\n{(folder / 'wire_pb2.pyi').read_text()}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as folder:
        files = generate(Path(folder))
    for name, text in files.items():
        if not only_check:
            (WIRE / name).write_text(text)
        elif (WIRE / name).read_text() != text:
            sys.exit(f"{WIRE / name} is out of date; run {Path(__file__).name}")


if __name__ == "__main__":
    main()
