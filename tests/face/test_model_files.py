import hashlib
import os
import socket
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from m3pd.sync.errors import M3pdError
from m3pd.tools.face import model_files, package_index
from m3pd.tools.face.model_files import DETECTOR, MESH, FaceModelUnavailable, face_model

CONTENT = {DETECTOR: b"detector", MESH: b"mesh"}
WHEEL = "mediapipe-0.10.21-cp312-cp312-macosx_11_0_x86_64.whl"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, stand-in hashes, and a pip that knows no index until a test names one."""
    for name in list(os.environ):
        if name.startswith("PIP_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.delenv(model_files.FOLDER_VARIABLE, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "no index").as_uri())
    monkeypatch.setattr(model_files, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in CONTENT.items()}
    monkeypatch.setattr(model_files, "SHA256", hashes)
    return tmp_path / "cache" / "face-model"


def write_wheel(folder, content=CONTENT):
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / WHEEL, "w") as wheel:
        for name, data in content.items():
            wheel.writestr(f"mediapipe/modules/face/{name}", data)
    return folder


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The package's folder on a loopback index that pip is set to use."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "simple")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}")
        yield tmp_path / "simple" / "mediapipe"
        server.shutdown()


@pytest.fixture
def silent_index(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("PIP_INDEX_URL", f"http://me:secret@127.0.0.1:{server.getsockname()[1]}")
        yield


def test_the_files_are_fetched_once_and_again_if_damaged(index, cache):
    write_wheel(index)
    assert face_model().folder == cache
    assert {path.name: path.read_bytes() for path in cache.iterdir()} == CONTENT
    (cache / MESH).write_bytes(b"me")
    with pytest.raises(FaceModelUnavailable):
        face_model(fetch=False)
    face_model()
    (index / WHEEL).unlink()
    assert (face_model().folder / MESH).read_bytes() == b"mesh"


def test_a_file_with_the_wrong_hash_is_not_kept(index, cache):
    write_wheel(index, {**CONTENT, MESH: b"something else"})
    with pytest.raises(FaceModelUnavailable, match=f"does not hold the expected {MESH}"):
        face_model()
    assert not (cache / MESH).exists()


def test_a_cache_that_cannot_be_written_only_makes_the_model_unavailable(index, cache):
    write_wheel(index)
    cache.parent.write_text("a file")
    with pytest.raises(FaceModelUnavailable, match="Cannot write"):
        face_model()


def test_an_index_that_never_answers_is_given_up(silent_index, monkeypatch):
    monkeypatch.setattr(package_index, "ANSWER_WITHIN_S", 0.05)
    with pytest.raises(FaceModelUnavailable, match=r"cannot be reached.*m3pd-doctor") as caught:
        face_model()
    assert "secret" not in str(caught.value)


def test_pips_own_file_can_name_a_folder_of_wheels(silent_index, tmp_path, monkeypatch, cache):
    wheels = write_wheel(tmp_path / "wheels")
    (tmp_path / "pip.conf").write_text(
        f"[global]\nno-index = true\nfind_links =\n  {wheels.as_uri()}\n  {tmp_path / 'gone'}\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert face_model().folder == cache


def test_a_named_folder_is_verified_and_never_filled(tmp_path, monkeypatch):
    monkeypatch.setenv(model_files.FOLDER_VARIABLE, str(tmp_path))
    (tmp_path / DETECTOR).write_bytes(CONTENT[DETECTOR])
    with pytest.raises(M3pdError, match=f"{MESH} is missing"):
        face_model()
    (tmp_path / MESH).write_bytes(CONTENT[MESH])
    assert face_model().folder == tmp_path
