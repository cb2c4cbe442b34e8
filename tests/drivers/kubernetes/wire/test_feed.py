import threading
from contextlib import ExitStack, closing

import pytest
from msgspec import Struct

from tenure.drivers.kubernetes import feed as feeds
from tenure.drivers.kubernetes.feed import Changed, Deleted, Feed, Listed
from tests.servers.process import wait_for


class Metadata(Struct):
    name: str


class Data(Struct):
    extra: int = 0
    """A ConfigMap's values are text, so one that has this cannot be read."""


class Item(Struct):
    metadata: Metadata
    data: Data | None = None


class Follower:
    def __init__(self, api, path, **options):
        self.told, self.names = [], set()
        self.feed = Feed(api, path, Item, self.tell, **options)

    def tell(self, change):
        self.told.append(change)
        match change:
            case Listed(items):
                self.names = {each.metadata.name for each in items}
            case Changed(item):
                self.names.add(item.metadata.name)
            case Deleted(item):
                self.names.remove(item.metadata.name)

    def sees(self, *names):
        return wait_for(lambda: self.names == set(names) and self.watches)

    @property
    def watches(self):
        return self.feed.listed.is_set() and not self.feed.behind_for() and not self.feed.trouble

    @property
    def kinds(self):
        return [type(each) for each in self.told]


@pytest.fixture
def follow():
    def start(*args, **options):
        follower = Follower(*args, **options)
        stack.enter_context(closing(follower.feed)).start()
        return follower

    with ExitStack() as stack:
        yield start


@pytest.fixture
def add(server, maps):
    def add(*names, **data):
        for name in names:
            body = {"metadata": {"name": name, "labels": {"name": name}}, "data": data}
            server.admin.post(maps, json=body).raise_for_status()

    return add


def watches(proxy):
    return [target for _, target in proxy.calls if "watch=true" in target]


def test_pages_are_told_as_one_list_and_then_each_change(api, proxy, server, maps, add, follow, monkeypatch):
    monkeypatch.setattr(feeds, "PAGE_ITEMS", 2)
    add(*"abcde")
    follower = follow(api, maps)
    assert follower.sees(*"abcde")
    add("f", large="x" * 200_000)
    server.admin.delete(f"{maps}/a")
    assert follower.sees(*"bcdef")
    assert follower.kinds == [Listed, Changed, Deleted]
    assert sum("continue=" in target for _, target in proxy.calls) == 2


def test_a_list_that_expires_between_pages_begins_again(api, proxy, maps, add, follow, monkeypatch):
    monkeypatch.setattr(feeds, "PAGE_ITEMS", 2)
    add(*"abc")
    faults = [(410, {})]
    proxy.fault = lambda _, target: faults.pop() if faults and "continue=" in target else None
    follower = follow(api, maps)
    assert follower.sees(*"abc")
    assert (faults, [len(each.items) for each in follower.told]) == ([], [3])


def test_selectors_and_metadata_only_hold_for_the_list_and_the_watch(api, maps, add, follow):
    follower = follow(api, maps, params={"labelSelector": "name in (a,c)"}, metadata_only=True)
    assert follower.sees()
    add(*"abc", extra="would not be read")
    assert follower.sees(*"ac")
    assert follow(api, maps, params={"labelSelector": "name=b"}, metadata_only=True).sees("b")


@pytest.mark.parametrize("fault", ["ended", "cut", "freeze"])
def test_a_watch_that_stops_goes_on_from_where_it_was(api, proxy, maps, add, follow, monkeypatch, fault):
    monkeypatch.setattr(feeds, "WATCH_SECONDS", 1)
    follower = follow(api, maps)
    assert follower.sees()
    add("a")
    assert follower.sees("a")
    before = len(watches(proxy))
    if fault != "ended":
        getattr(proxy, fault)()
    add("b")
    assert wait_for(lambda: len(watches(proxy)) > before)
    add("c")
    assert follower.sees(*"abc")
    assert follower.kinds == [Listed, Changed, Changed, Changed]


def test_bookmarks_move_a_quiet_watch_on(api, proxy, server, maps, follow, monkeypatch):
    monkeypatch.setattr(feeds, "WATCH_SECONDS", 4)
    follower = follow(api, maps)
    assert follower.sees()
    elsewhere = {"generateName": "elsewhere-", "namespace": "default"}
    server.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": elsewhere})
    assert wait_for(lambda: len(set(watches(proxy))) > 1)
    assert follower.kinds == [Listed]


def test_throttling_is_trouble_until_it_ends(api, proxy, maps, add, follow):
    follower = follow(api, maps)
    assert follower.sees()
    proxy.fault = lambda *_: (429, {"Retry-After": "0"})
    proxy.cut()
    add("a")
    assert wait_for(lambda: follower.feed.trouble.status == 429)
    assert follower.feed.behind_for() > 0
    proxy.fault = lambda *_: None
    assert follower.sees("a")
    assert follower.kinds == [Listed, Changed]


def test_a_restart_is_survived_and_a_version_that_it_forgot_is_listed_again(
    api, connect, proxy, server, maps, add, follow
):
    add("a")
    direct, held_back = follow(connect(server.kubeconfig), maps), follow(api, maps)
    assert direct.sees("a")
    assert held_back.sees("a")
    proxy.fault = lambda *_: (502, {})
    proxy.cut()
    server.admin.delete(f"{maps}/a")
    add("b")
    with server.api_server_down():
        assert wait_for(lambda: direct.feed.trouble.status is None and direct.feed.behind_for())
    add("c")
    proxy.fault = lambda *_: None
    assert direct.sees("b", "c")
    assert held_back.sees("b", "c")
    assert held_back.kinds == [Listed, Listed]


def test_a_403_is_trouble_even_if_optional_until_the_right_is_given(
    server, connect, maps, add, follow, tmp_path, caplog
):
    add("a")
    follower = follow(connect(server.write_kubeconfig(tmp_path / "config", "bob")), maps, optional=True)
    assert wait_for(lambda: follower.feed.trouble.status == 403)
    assert (follower.told, follower.feed.listed.is_set()) == ([], False)
    here = "--namespace", maps.split("/")[4]
    server.kubectl("create", "rolebinding", "bob", "--user=bob", "--clusterrole=cluster-admin", *here)
    assert follower.sees("a")
    assert caplog.text.count("cannot list resource") == 1


def test_an_optional_api_is_empty_while_it_is_not_served(api, proxy, server, follow, monkeypatch):
    monkeypatch.setattr(feeds, "UNSERVED_SECONDS", 0)
    path = "/apis/example.com/v1/widgets"
    optional, required = follow(api, path, optional=True), follow(api, path)
    assert optional.sees()
    assert wait_for(lambda: required.feed.trouble.status == 404 and len(proxy.calls) > 4)
    assert (optional.told, required.told) == ([Listed([])], [])
    server.define("example.com", "v1", "Widget", namespaced=False)
    server.create({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}})
    assert optional.sees("a")
    server.kubectl("delete", "crd", "widgets.example.com")
    assert wait_for(lambda: optional.told[-1] == Listed([]))


def test_an_unreadable_item_is_skipped_and_its_deletion_is_not_missed(api, server, maps, add, follow, caplog):
    add("odd", extra="text")
    add("a")
    follower = follow(api, maps)
    assert follower.sees("a")
    server.patch(f"{maps}/a", {"data": {"extra": "text"}})
    add("b")
    assert follower.sees("a", "b")
    server.admin.delete(f"{maps}/a")
    assert follower.sees("b")
    assert "/odd' in" in caplog.text


def test_a_listener_that_fails_does_not_stop_the_feed(api, server, maps, add, follow, caplog):
    add("a")
    follower = follow(api, maps)
    assert follower.sees("a")
    follower.names.clear()
    server.admin.delete(f"{maps}/a")
    add("b")
    assert follower.sees("b")
    assert "KeyError" in caplog.text


def test_closing_ends_a_watch_that_would_last_an_hour(server, connect, maps, follow, monkeypatch, caplog):
    monkeypatch.setattr(feeds, "WATCH_SECONDS", 3600)
    follower = follow(connect(server.kubeconfig), maps)
    assert follower.sees()
    follower.feed.close()
    assert wait_for(lambda: not any(maps in each.name for each in threading.enumerate()))
    assert caplog.text == ""
