"""The connection to a Docker or Podman engine, and its errors in relbox's terms."""

import contextlib
from collections.abc import Iterator

import docker

from relbox.core.errors import InfrastructureError
from relbox.core.settings import Settings


@contextlib.contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        raise InfrastructureError(f"The Docker engine refused: {error.explanation}") from None
    except docker.errors.DockerException as error:
        raise InfrastructureError(f"No Docker engine answers ({type(error).__name__}); start one.") from None
    except OSError as error:
        # The client's connection errors are OSErrors without a number.
        raise InfrastructureError(
            f"The Docker engine was lost: {error}" if error.errno is None else str(error)
        ) from None


def connect(settings: Settings) -> docker.APIClient:
    """To the engine that DOCKER_HOST names, or else to that of the current Docker context."""
    with engine_errors():
        return docker.from_env(environment=settings.environ, timeout=600, max_pool_size=64).api


def remove_container(api: docker.APIClient, container: str) -> None:
    with contextlib.suppress(InfrastructureError), engine_errors():
        try:
            api.remove_container(container, force=True, v=True)
        except docker.errors.APIError as error:
            if error.status_code == 409:  # The engine is already removing it.
                api.wait(container, condition="removed", timeout=30)
