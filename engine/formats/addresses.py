"""Paths as a project records them. It may be someone else's, so only local ones are followed."""

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

# Windows shares, and GDAL's virtual file systems, of which many are on the network.
NOT_LOCAL = ("//", "\\\\", "/\\", "\\/", "/vsi", "\\vsi")


def is_local(path: str | Path) -> bool:
    return not str(path).lower().startswith(NOT_LOCAL) and "://" not in str(path)


def local_path(address: str) -> Path | None:
    parts = urlsplit(address)
    name = url2pathname(parts.path)
    usable = parts.scheme == "file" and not parts.netloc and is_local(name) and "\0" not in name
    return Path(name) if usable and Path(name).is_absolute() else None
