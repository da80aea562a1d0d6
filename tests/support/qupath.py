"""Editing an outline file as QuPath does, after its source code. QuPath itself is not run."""

import json
import uuid

import numpy as np
import shapely
from shapely.geometry import mapping, shape


def _exported(outline):
    """QuPath holds corners in single precision and writes two decimals. It may start at another corner."""
    rounded = shapely.transform(outline, lambda points: np.float64(np.float32(points)).round(2))
    return mapping(rounded.normalize())


def edit(path, *drawn, delete=(), reshape=None, reclassify=None):
    """Export the file again, without its own members. Its outlines go by their place from left to right.

    Each of the `drawn` ones is a shape and its class. `reshape` and `reclassify` give new ones by place.
    """
    features = sorted(json.loads(path.read_text())["features"], key=lambda f: shape(f["geometry"]).bounds)
    for place, feature in enumerate(features):
        feature["geometry"] = _exported((reshape or {}).get(place, shape(feature["geometry"])))
        if place in (reclassify or {}):
            feature["properties"]["classification"] = {"name": reclassify[place]}
    features = [feature for place, feature in enumerate(features) if place not in delete]
    for number, (outline, label) in enumerate(drawn):
        properties = {"objectType": "annotation"} | ({"classification": {"name": label}} if label else {})
        new_id = str(uuid.UUID(int=number, version=4))
        features.append(
            {"type": "Feature", "id": new_id, "geometry": _exported(outline), "properties": properties}
        )
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, indent=2))
    return path
