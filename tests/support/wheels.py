"""Empty wheels, for trying installations."""

import zipfile


def write_wheel(index, name, version, *requirements):
    """With its metadata beside it, as on PyTorch's index."""
    stem, folder = f"{name}-{version}", index / name.replace("_", "-")
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {requirement}\n" for requirement in requirements)
    folder.mkdir(parents=True)
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", metadata)
        archive.writestr(
            f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    wheel.with_suffix(".whl.metadata").write_text(metadata)
    (folder / "index.html").write_text(
        f'<a href="{wheel.name}" data-dist-info-metadata="true">{wheel.name}</a>'
    )
    return wheel
