import pytest

from flowjury.console.access import Access
from testing.console import TOKEN, staged

BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/", {}),
        ("/incidents", {}),
        ("/nowhere", {}),
        ("/?token=", {}),
        ("/?token=wrong", {}),
        ("/?token=%C3%A9%FF", {}),
        ("/", {"Authorization": "Bearer wrong"}),
        ("/", {"Cookie": "flowjury=wrong"}),
        ("/", {"Cookie": f"flowjury={TOKEN}"}),
    ],
)
def test_a_request_without_the_token_learns_nothing(stage, path, headers):
    answer = stage.ask(path, **headers)
    assert answer.status == 401
    assert "Sign in" in answer.text
    assert "10.20." not in answer.html
    assert stage.access.base not in answer.html
    assert "Set-Cookie" not in answer.headers


def test_the_token_is_exchanged_for_a_cookie_and_leaves_the_url(stage):
    answer = stage.ask(f"/incidents?kind=port_scan&token={TOKEN}")
    assert answer.headers["Location"] == f"{stage.access.base}/incidents?kind=port_scan"
    cookie, *attributes = answer.headers["Set-Cookie"].split("; ")
    assert set(attributes) == {"HttpOnly", f"Path={stage.access.base}", "SameSite=lax"}
    assert TOKEN not in str(answer.headers)
    assert stage.ask(answer.headers["Location"], Cookie=cookie).status == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("[::1]:8470", 200),
        ("console.example", 400),
        ("localhost.console.example", 400),
        ("127.0.0.1@console.example", 400),
        ("192.0.2.1", 400),
        ("", 400),
    ],
)
def test_only_known_host_names_are_answered(stage, host, status):
    assert stage.ask("/", Host=host, **BEARER).status == status


def test_more_names_can_be_allowed(demo_store):
    with staged(demo_store, Access(TOKEN, ("console.example",), any_address=True)) as stage:
        hosts = "Console.Example", "192.0.2.1:8470", "other.example"
        assert [stage.ask("/", Host=host, **BEARER).status for host in hosts] == [200, 200, 400]


@pytest.mark.parametrize("origin", [None, "null", "http://other.example", "http://127.0.0.1:1"])
def test_a_cookie_changes_nothing_from_a_foreign_origin(stage, origin):
    scan, cookie = stage.of_kind("port_scan"), {"Cookie": f"flowjury={stage.access.session}"}
    path, form = f"/incidents/{scan.id}", {"do": "confirm"}
    assert stage.ask(path, form, **cookie, **({"Origin": origin} if origin else {})).status == 403
    assert stage.stored(scan.id).status == "open"
    assert stage.ask(path, form, **cookie, Origin=stage.origin).status == 303
    assert stage.stored(scan.id).status == "confirmed"


def test_a_verdict_needs_the_token_too(stage):
    scan = stage.of_kind("port_scan")
    assert stage.ask(f"/incidents/{scan.id}", {"do": "confirm"}, Origin=stage.origin).status == 401
    assert stage.stored(scan.id).status == "open"


def test_without_a_token_host_and_origin_are_still_checked(demo_store):
    with staged(demo_store, Access(None)) as stage:
        assert stage.ask("/").status == 200
        assert stage.ask("/", Host="other.example").status == 400
        assert stage.ask("/rules", {"do": "unblock"}).status == 403


def test_a_huge_form_is_refused_unread(stage):
    assert stage.ask("/rules", {}, **BEARER, **{"Content-Length": "70000"}).status == 413


@pytest.mark.parametrize("path", ["/", "/nowhere", "/static/console.js", "/?token=wrong"])
def test_every_answer_carries_the_policy(stage, path):
    policy = stage.get(path).headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


@pytest.mark.parametrize("path", ["/docs", "/redoc", "/openapi.json", "/static/../app.py"])
def test_nothing_but_the_pages_is_served(stage, path):
    assert stage.get(path).status == 404
