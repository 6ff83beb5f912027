import pytest
from toy_tasks import write_shop


@pytest.fixture
def task(tmp_path):
    """The regression task. `churn.yaml` lies beside it."""
    return write_shop(tmp_path / "shop").with_name("orders.yaml")
