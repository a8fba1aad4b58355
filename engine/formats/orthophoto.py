"""Orthophotos: GeoTIFF, COG and VRT, read by windows and only from local files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from engine.errors import LabelerError
from engine.formats.addresses import is_local

ENDINGS = (".tif", ".tiff", ".vrt")
TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# A mosaic's pieces may also be PNG, JPEG or JPEG 2000.
PICTURES = (*TIFF, b"\x89PNG", b"\xff\xd8\xff", b"\0\0\0\x0cjP  ")
MAX_VRT_BYTES, DEEPEST = 64 * 2**20, 4
# All that a plain mosaic or a warped one needs. Other elements can name files or run code.
VRT_ELEMENTS = set(
    """vrtdataset srs geotransform metadata mdi vrtrasterband colorinterp nodatavalue description
    hidenodatavalue categorynames category
    colortable entry offset scale unittype histograms histitem histmin histmax
    bucketcount includeoutofrange approximate histcounts simplesource complexsource averagedsource
    sourcefilename sourceband sourceproperties srcrect dstrect nodata scaleoffset scaleratio lut
    usemaskband colortablecomponent exponent srcmin srcmax dstmin dstmax maskband overviewlist
    overview blockxsize blockysize gdalwarpoptions warpmemorylimit resamplealg workingdatatype
    option sourcedataset transformer approxtransformer maxerror basetransformer
    genimgprojtransformer srcgeotransform srcinvgeotransform dstgeotransform dstinvgeotransform
    reprojecttransformer reprojectiontransformer sourcesrs targetsrs options bandlist bandmapping
    srcnodatareal srcnodataimag dstnodatareal dstnodataimag srcalphaband dstalphaband""".split()  # noqa: SIM905
)
SETTINGS = {
    "GDAL_CACHEMAX": 64 * 2**20,
    "GDAL_PAM_ENABLED": False,  # a file of metadata can name another to open
    "GDAL_VRT_ENABLE_PYTHON": False,
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "PROJ_NETWORK": False,
}
LARGEST_READ = 2048  # pixels along a side
# Without overviews, a wide view would have to read the whole file.
MOST_PIXELS_SCANNED = 300_000_000


class Orthophoto:
    def __init__(self, path: Path) -> None:
        self.path = path
        _check(path, TIFF, 0)
        with _dataset(self.path) as file:
            if file.transform.is_identity:
                raise LabelerError(f"{path}: it doesn't say where on the map it lies.")
            self.crs = file.crs.to_wkt() if file.crs else ""
            to_map = np.reshape(file.transform, (3, 3))
            self._to_pixels, self._size = (
                np.linalg.inv(to_map)[:2],
                np.array([file.width, file.height]),
            )
            corners = self._size * [(0, 0), (1, 0), (1, 1), (0, 1)]
            self.corners = corners @ to_map[:2, :2].T + to_map[:2, 2]
            named = [kind.name for kind in file.colorinterp]
            self._bands = [1, 2, 3] if file.count >= 3 else [1]
            if {"red", "green", "blue"} <= set(named):
                self._bands = [named.index(name) + 1 for name in ("red", "green", "blue")]
            self._palette = _palette(file) if named[0] == "palette" else None
            self._has_overviews, self._range = bool(file.overviews(1)), (0.0, 255.0)
            if file.dtypes[0] != "uint8" and self._palette is None:
                self._range = self._usual_range(file)

    def colours_at(self, xy: np.ndarray) -> np.ndarray:
        """RGBA for each position in the photo's own coordinates. Clear where it has none."""
        result = np.zeros((len(xy), 4), np.uint8)
        columns, rows = self._to_pixels[:, :2] @ xy.T + self._to_pixels[:, 2:]
        seen = np.flatnonzero(
            (columns >= 0) & (rows >= 0) & (columns < self._size[0]) & (rows < self._size[1])
        )
        if not len(seen):
            return result
        at = np.array([columns[seen], rows[seen]])
        low, span = at.min(axis=1).astype(int), np.ptp(at.astype(int), axis=1) + 1
        if not self._has_overviews and span.prod() > MOST_PIXELS_SCANNED:
            return result
        shape = np.minimum(span, min(int(2 * len(seen) ** 0.5) + 1, LARGEST_READ))
        with _dataset(self.path) as file:
            values = self._read(file, low, span, shape)
        i, j = (
            ((at - low[:, None]) * (shape / span)[:, None]).astype(int).clip(max=shape[:, None] - 1)
        )
        picked, (dark, bright) = values.data[:, j, i].T, self._range
        if self._palette is None:
            result[seen, :3] = np.nan_to_num((picked - dark) * (255 / (bright - dark))).clip(0, 255)
        else:
            result[seen, :3] = self._palette.take(picked[:, 0], axis=0, mode="clip")
        result[seen, 3] = 255 * ~np.ma.getmaskarray(values)[:, j, i].all(axis=0)
        return result

    def _read(self, file: Any, low: np.ndarray, span: np.ndarray, shape: np.ndarray) -> Any:
        window = (low[1], low[1] + span[1]), (low[0], low[0] + span[0])
        out = len(self._bands), int(shape[1]), int(shape[0])
        return np.ma.masked_invalid(
            file.read(self._bands, window=window, out_shape=out, masked=True)
        )

    def _usual_range(self, file: Any) -> tuple[float, float]:
        """Files scale their values to 1, 255, 4,095 or more, so the values themselves decide."""
        span = self._size if self._has_overviews else np.minimum(self._size, LARGEST_READ)
        values = self._read(
            file, (self._size - span) // 2, span, np.minimum(span, 256)
        ).compressed()
        dark, bright = np.quantile(values, (0.005, 0.995)).tolist() if len(values) else (0, 0)
        if 100 < bright <= 255 or bright <= 0:
            return 0.0, 255.0
        return dark if dark < bright else 0.0, bright


def _palette(file: Any) -> np.ndarray:
    return np.array([colour[:3] for _, colour in sorted(file.colormap(1).items())], np.uint8)


@contextmanager
def _dataset(path: Path) -> Iterator[Any]:
    import rasterio

    drivers = ["VRT"] if not _begins(path, PICTURES) else ["GTiff", "PNG", "JPEG", "JP2OpenJPEG"]
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            rasterio.Env(**SETTINGS),
            rasterio.io.DatasetReader(path.absolute(), driver=drivers) as file,
        ):
            yield file
    except rasterio.errors.RasterioError as error:
        raise LabelerError(f"{path}: truncated or damaged ({error}).") from error


def _begins(path: Path, signatures: tuple[bytes, ...]) -> bool:
    with path.open("rb") as file:
        return file.read(16).startswith(signatures)


def _check(path: Path, signatures: tuple[bytes, ...], depth: int) -> None:
    """GDAL goes by content, and would follow whatever a file names, so all of that is vetted."""
    if not is_local(path) or not path.is_file():
        raise LabelerError(f"{path}: missing, or not a local file.")
    if depth > DEEPEST:
        raise LabelerError(f"{path}: its mosaics are nested too deeply.")
    for ending in (".ovr", ".OVR", ".msk", ".MSK"):
        if (beside := Path(f"{path}{ending}")).exists():
            _check(beside, TIFF, depth + 1)
    if not _begins(path, signatures):
        for source in dict.fromkeys(_sources(path)):
            try:
                _check(source, PICTURES, depth + 1)
            except LabelerError as error:
                raise LabelerError(f"{path}: it names {error}") from error
    with path.open("rb") as file:
        disguised = _begins(path, signatures) and b"<VRTDataset" in file.read(1024)
    if disguised:
        raise LabelerError(f"{path}: not a GeoTIFF or a VRT.")
    with _dataset(path) as file:
        if file.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            raise LabelerError(f"{path}: it names another file for its overviews.")


def _sources(path: Path) -> Iterator[Path]:
    try:
        root = ElementTree.parse(path).getroot() if path.stat().st_size < MAX_VRT_BYTES else None
    except (ElementTree.ParseError, LookupError, ValueError):
        root = None
    if root is None or root.tag != "VRTDataset":
        raise LabelerError(f"{path}: not a GeoTIFF or a VRT.")
    for element in root.iter():
        tag, text = element.tag.lower(), element.text or ""
        attributes = {name.lower(): value for name, value in element.attrib.items()}
        plain = attributes.get("subclass", "VRTWarped").startswith(("VRTWarped", "VRTSourced"))
        if (
            tag not in VRT_ELEMENTS
            or not plain
            or {"sourcefilename", "sourcedataset"} & attributes.keys()
        ):
            raise LabelerError(f"{path}: only plain mosaics are read, and it has {element.tag}.")
        if tag in ("sourcefilename", "sourcedataset"):
            # A colon, but for a drive's, makes GDAL take the name for a connection.
            if not is_local(text) or ":" in text[2:] or "<" in text or text != text.strip():
                raise LabelerError(
                    f"{path}: it names {text.strip()[:80]}, which is not a local file."
                )
            yield path.parent / text if attributes.get("relativetovrt") == "1" else Path(text)
        elif tag.endswith("srs") and text.strip().lower().startswith(("http", "/", "\\")):
            raise LabelerError(f"{path}: its coordinate system names a file or an address.")
