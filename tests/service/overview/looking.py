from tests.servers.process import wait_for


def view(client, path, when=lambda _: True, **query):
    """Once it is as expected, since a view may be shared for a moment."""
    last = None

    def is_so():
        nonlocal last
        last = client.get(path, params=query).raise_for_status().json()
        return when(last)

    assert wait_for(is_so, 30), last or client.get(path, params=query).text
    return last
