"""Written slides as other programs see them."""

import tifffile

from pictures import tissue
from slide_files import tiles
from stainshift.slides.writing import write_pyramid


def test_the_levels_are_also_where_bio_formats_looks_for_them(tmp_path):
    """It opens the file for QuPath, and sees levels only in the SubIFDs of an OME-TIFF."""
    paths = [tmp_path / "a.tif", tmp_path / "again.tif"]
    for path in paths:
        write_pyramid(path, tiles(tissue(300, 600), 64), tile_px=64, width=600, height=300, mpp=0.506)
    with tifffile.TiffFile(paths[0]) as tiff:
        assert [page.shape for page in tiff.pages.first.pages or ()] == [(150, 300, 3), (75, 150, 3)]
        assert tiff.pages.first.subifds == tuple(page.offset for page in tiff.pages[1:])
        assert 'PhysicalSizeX="0.506"' in tiff.ome_metadata
    assert paths[0].read_bytes() == paths[1].read_bytes()
