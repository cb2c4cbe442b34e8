from tests.accounting.providers import compared, provider  # noqa: F401
