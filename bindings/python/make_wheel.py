"""Packs the built package as a wheel. Equal files give an equal wheel."""

import argparse
import base64
import csv
import hashlib
import io
import os
import platform
import re
import stat
import zipfile
from collections.abc import Mapping
from pathlib import Path

from bindings.python.metadata import Project

# The package has an extension for 3.11, and one on the stable ABI for all later versions.
_PYTHON_TAG = "cp311-abi3"


def _platform_tag(files: Mapping[str, bytes]) -> str:
    """The wheel brings every library but glibc, whose newest symbols in use thus settle this."""
    binaries = (data for data in files.values() if data.startswith(b"\x7fELF"))
    minor = max(int(n) for data in binaries for n in re.findall(rb"\0GLIBC_2\.(\d+)", data))
    return f"manylinux_2_{minor}_{platform.machine()}"


def _record(files: Mapping[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        rows.writerow([name, f"sha256={digest.decode()}", len(data)])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()


def _write_wheel(project: Project, site: Path, folder: Path) -> None:
    paths = sorted(Path(root, name) for root, _, names in os.walk(site) for name in names)
    files = {str(path.relative_to(site)): path.read_bytes() for path in paths}
    tag = f"{_PYTHON_TAG}-{_platform_tag(files)}"

    info = f"{project.stem}.dist-info"
    files[f"{info}/METADATA"] = project.core_metadata.encode()
    files[f"{info}/entry_points.txt"] = project.entry_points.encode()
    wheel = f"Wheel-Version: 1.0\nGenerator: heddle\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files[f"{info}/WHEEL"] = wheel.encode()
    files[f"{info}/RECORD"] = _record(files, f"{info}/RECORD")

    with zipfile.ZipFile(folder / f"{project.stem}-{tag}.whl", "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if "/bin/" in name else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="the folder that holds the package")
    parser.add_argument("folder", type=Path, help="where to write the wheel")
    args = parser.parse_args()
    _write_wheel(Project(), args.site, args.folder)


if __name__ == "__main__":
    main()
