import json
import subprocess
import sys
import zipfile

import hnswlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edge_osr
from edge_osr.errors import EdgeOsrError
from tests.synthetic import blobs, save_vectors


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private-place")
    edge_osr.build(save_vectors(folder / "data", *blobs(0, (30, 30))), folder / "site.osr")
    return folder / "site.osr"


def rewritten(bundle, path, change):
    with zipfile.ZipFile(bundle) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return path


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_flipped_byte_or_a_cut_is_refused_or_harmless(bundle, place, is_cut):
    data = bytearray(bundle.read_bytes())
    at = int(place * len(data))
    data[at] ^= 0x10
    damaged = bundle.with_name("damaged.osr")
    damaged.write_bytes(data[:at] if is_cut else data)
    queries = blobs(1, (3, 3))[0]
    try:
        scores = edge_osr.load(damaged).score(queries).score
    except EdgeOsrError as error:
        assert "damaged.osr" in str(error)
    else:
        assert not is_cut
        assert np.array_equal(scores, edge_osr.load(bundle).score(queries).score)


def test_a_changed_member_never_reaches_hnswlib(bundle, tmp_path, monkeypatch):
    edge_osr.build(bundle.with_name("data"), bundle := tmp_path / "graphs.osr", method="knn")
    monkeypatch.setattr(hnswlib, "Index", lambda *_: pytest.fail("native code read a damaged bundle"))
    changed = rewritten(
        bundle, tmp_path / "a.osr", lambda name, data: data[:-1] + b"x" if "level0" in name else data
    )
    with pytest.raises(EdgeOsrError, match=r"damaged.*checksum"):
        edge_osr.load(changed)


def test_a_newer_format_is_refused(bundle, tmp_path):
    def newer(name, data):
        return json.dumps({"format_version": 99}) if name == "manifest.json" else data

    with pytest.raises(EdgeOsrError, match=r"newer format version 99.*Upgrade"):
        edge_osr.load(rewritten(bundle, tmp_path / "a.osr", newer))


def test_it_holds_no_paths_and_builds_are_repeatable(bundle, tmp_path):
    assert b"private-place" not in bundle.read_bytes()
    assert b"rows.npy" not in bundle.read_bytes()
    again = edge_osr.build(bundle.parent / "data", tmp_path / "again.osr")
    assert again.id == edge_osr.load(bundle).id


def test_scoring_imports_no_training_library(bundle):
    script = (
        f"import sys, edge_osr; edge_osr.load({str(bundle)!r}).score([[0] * 6]);"
        "print({'numba', 'scipy', 'sklearn', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("batch", "cause"),
    [(np.zeros((2, 5)), r"\(n, 6\)"), (np.zeros(6), r"\(n, 6\)"), (np.full((1, 6), np.nan), "NaN")],
)
def test_a_wrong_batch_is_explained(bundle, batch, cause):
    with pytest.raises(EdgeOsrError, match=cause):
        edge_osr.load(bundle).score(batch)


def test_an_empty_batch_gives_empty_arrays(bundle):
    assert edge_osr.load(bundle).score(np.zeros((0, 6))).p_value.shape == (0,)
