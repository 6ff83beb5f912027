"""Fixtures for the tests that run in a method's environment."""

import pytest


@pytest.fixture
def cuda():
    """Skips in CI too, which has no GPU. A test that takes this fixture is marked `gpu`."""
    import torch

    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    return "cuda"


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"
