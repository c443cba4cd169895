"""The pages as an operator meets them."""

import dataclasses
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from jaxdepot.protocol.manifest import Provenance
from tests.registry.web.scenery import populate, promote
from tests.support.artifacts import MACHINE, fake_artifact, push
from tests.support.registry import running_registry
from tests.support.reports import boot, send_reports

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
WIDTHS = (1280, 360)
MARKUP = "\"'><img src=x onerror=alert(1)>{{7*7}}"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """One database is enough here: the other tests run every query on both."""
    with running_registry(tmp_path_factory.mktemp("web")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "put chromium on PATH: `make install` does"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())
        yield browser
        browser.close()


@pytest.fixture
def page(browser, registry):
    """A page that must not break its security policy, nor ask any other server for anything."""
    faults = []
    with browser.new_context(base_url=registry.url) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(registry.url) or faults.append(r.url))
        yield page
    assert faults == []


def sign_in(page, token, path="/"):
    page.goto(path)
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def press(page, name, role="button", within="body"):
    with page.expect_navigation():
        page.locator(within).get_by_role(role, name=name, exact=True).first.click()


def assert_fits_desktop_and_phone(page):
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url


def test_signing_in_and_out_of_an_empty_registry(page, registry):
    sign_in(page, "a wrong token", "/fleet")
    expect(page.get_by_role("alert")).to_contain_text("does not know that token")
    page.get_by_label("Token").fill(registry.token("pull", patterns=["nothing"]))
    press(page, "Sign in")
    expect(page.locator("main")).to_contain_text("No robot has reported yet")
    assert_fits_desktop_and_phone(page)
    assert page.evaluate("document.cookie") == ""
    press(page, "Programs", "link")
    expect(page.locator("main")).to_contain_text("No programs yet")
    press(page, "Sign out")
    page.goto("/fleet")
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_an_operator_finds_the_miss_among_a_thousand_robots(page, registry, http, name):
    populate(http, name, 1000)
    push(http, fake_artifact("another"))
    fleet = http.get("/v1/fleet", params={"program": name}).json()
    sign_in(page, registry.token("pull"))
    page.get_by_role("searchbox").fill(f" {name[:8].upper()}")
    press(page, "Search")
    expect(page.locator("tbody th")).to_have_text([name])

    press(page, "1,000", "link")
    expect(page.locator(".rollout")).to_contain_text("Worse than v2")
    bars = page.locator(".histogram rect title").all_text_contents()
    assert sum(int(bar.split()[-1]) for bar in bars) == 1000
    expect(page.locator("#source tr").first).to_contain_text(str(fleet["sources"]["cache"]))
    assert_fits_desktop_and_phone(page)
    press(page, "jaxlib", "link")
    (missed,) = (group["robots"] for group in fleet["misses"] if group["cause"] == "jaxlib")
    expect(page.get_by_text("built for 0.10.2, here 0.6.2")).to_have_count(missed)

    press(page, "v3", "link")
    expect(page.locator(".cell.built")).to_have_count(3)
    expect(page.locator(".cell.gap")).to_contain_text(["125 robots", "58 robots"])
    expect(page.locator("#provenance")).to_contain_text("build 413")
    expect(page.get_by_role("link", name="Yank")).to_have_count(0)
    press(page, "Changes from v2", "link")
    expect(page.locator("del, ins")).to_have_text(["0.02", "0.03"] * 3)

    page.goto(f"/fleet/robots?program={name}")
    press(page, "Next page", "link")
    expect(page.locator("tbody th").first).to_have_text("arm-0050")


def test_an_operator_promotes_rolls_back_and_yanks(page, registry, http, name):
    def stable():
        channel = http.get(f"/v1/programs/{name}/channels/stable").json()
        return channel["serving"], channel["rollout"]

    populate(http, name, 20)
    sign_in(page, registry.token("admin", name="operations"), f"/programs/{name}")
    page.get_by_label("Percent").fill("50")
    press(page, "Promote…")
    expect(page.get_by_role("alert")).to_contain_text("jaxlib 0.6.2")
    page.get_by_label("in spite of the warnings").check()
    press(page, "Promote")
    assert stable() == (2, {"version": 3, "percent": 50})

    press(page, "Roll back", "link", ".rollout")
    promote(http, name, 3, 4, percent=60)  # another operator, meanwhile
    press(page, "Roll back")
    expect(page.get_by_role("alert")).to_contain_text("has changed since you looked")
    page.goto(f"/programs/{name}/channels/stable")
    press(page, "Roll back", "link")
    press(page, "Roll back")
    assert stable() == (2, None)

    page.goto(f"/programs/{name}/versions/2")
    press(page, "Yank", "link")
    page.get_by_label("Reason").fill("overshoots")
    press(page, "Yank")
    assert stable() == (1, None)
    press(page, "Restore", "link")
    press(page, "Restore")
    assert stable() == (2, None)
    press(page, "Audit log", "link", "main")
    expect(page.locator("tbody tr").nth(1)).to_contain_text("overshoots")
    expect(page.locator("tbody tr").nth(1)).to_contain_text("operations")


def test_users_text_stays_text_and_inside_the_page(page, registry, name):
    name, long = name.ljust(128, "w"), MARKUP.ljust(128, "W")
    token = registry.token("admin", name=long)
    machine = dataclasses.replace(MACHINE, jaxlib=MARKUP, settings={MARKUP: long})
    with registry.http(token) as http:
        for code in ("old", long):
            push(http, fake_artifact(name, code, long, provenance=Provenance(MARKUP, False, long)))
        promote(http, name, 2, 0)
        http.put(f"/v1/programs/{name}/versions/1/yank", json={"reason": long})
        texts = {"cause": long, "reason": long * 9, "steps": {long: 1.0}}
        send_reports(http, boot(name, long, 2, long, machine=machine, **texts))
    sign_in(page, token)
    program = f"/programs/{name}"
    for path in (
        program,
        f"{program}/versions/2",
        f"{program}/versions/1/yank",
        f"{program}/diff?before=1&after=2",
        f"{program}/channels/stable",
        f"{program}/promote?channel=stable&version=2",
        f"/?search={MARKUP}",
        f"/fleet?program={name}",
        f"/fleet/robots?robot={long}",
        f"/audit?program={name}",
    ):
        assert page.goto(path).ok, path
        assert MARKUP in page.locator("main").inner_text(), path
        assert page.locator("main img").count() == 0, path
        assert_fits_desktop_and_phone(page)
