"""The face model for tests, which never download it."""

import os

import pytest

from m3pd.tools.face.model_files import FaceModelUnavailable, face_model


def cached_face_model():
    """Skip without the model, except in CI, which fetches it beforehand."""
    try:
        return face_model(fetch=False)
    except FaceModelUnavailable as error:
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
