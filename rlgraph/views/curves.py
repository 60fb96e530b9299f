from pathlib import Path


def save_curves(folder: Path, path: Path) -> None:
    path.write_bytes(b"")
