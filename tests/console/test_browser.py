"""A whole node with the scripted method, in real Chromium."""

import csv
from types import SimpleNamespace

import pytest
from pydicom import dcmread, uid

from dicomnode.jobs.queries import destination_states
from dicomnode.node.supervisor import Node
from tests.console.browser import chromium, sign_in
from tests.node.harness import SR, FakePacs, image, make_config, part10, process, send
from tests.node.scripted import Scripted
from tests.peers import LOOPBACK

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

MARKUP = '<img src=x onerror="alert(1)"><b>Eve'
FORMULA = "=HYPERLINK(A1)"


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    with FakePacs() as pacs, chromium() as browser:
        folder, targets = tmp_path_factory.mktemp("clinic"), [pacs.destination()]
        with Node(make_config(folder, destinations=targets), Scripted) as node:
            study = {"StudyInstanceUID": uid.generate_uid(), "AccessionNumber": "<i>7</i>"}
            study |= {"PatientName": MARKUP, "PatientID": '"><script>alert(2)</script>'}
            images = image(1, **study), image(2, **study), image(3, PatientName=FORMULA)
            process(node, *images)
            yield SimpleNamespace(node=node, pacs=pacs, browser=browser, console=node.console)


@pytest.fixture
def page(clinic):
    """Signed in. Any script error, refused resource, alert or outside request fails the test."""
    troubles = []
    with clinic.browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda m: "403" not in m.text and troubles.append(m.text))
        page.on("dialog", lambda d: d.accept() if d.type == "confirm" else troubles.append(d))
        page.on("request", lambda r: LOOPBACK in r.url or troubles.append(r.url))
        sign_in(page, clinic.console)
        yield page
    assert troubles == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_a_name_stays_text_on_every_page_and_in_the_export(clinic, page):
    page.get_by_role("link", name="Jobs", exact=True).click()
    expect(page.get_by_text(FORMULA)).to_be_visible()
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert {MARKUP, f"'{FORMULA}"} <= {row["patient_name"] for row in csv.DictReader(file)}
    page.get_by_label("Search").fill("<i>7</i>")
    page.get_by_label("State").select_option("done")
    press(page, "Find")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_text(MARKUP).first.click()
    expect(page.locator("h1")).to_have_text(f"{MARKUP} Done")
    assert "Eve" not in page.title()
    page.get_by_role("link", name="Study 1").click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".mount svg image")).to_have_count(2)
    expect(page.locator("#sites tbody tr")).to_have_count(4)
    assert page.locator("main img, main script, main i").count() == 0


def test_overlays_toggle_and_lie_on_the_pixels_that_they_mean(clinic, page):
    page.goto(f"{clinic.console.url}/jobs/1")
    expect(page.locator("#sites tbody tr").first).to_contain_text("3.0 mm")
    expect(page.locator("#route")).to_contain_text("periapical by the picture")
    for name, layer in (("Lines", "g.lines"), ("Labels", "g.labels")):
        expect(page.locator(layer)).to_be_visible()
        page.get_by_label(name, exact=True).uncheck()
        expect(page.locator(layer)).to_be_hidden()
    expect(page.locator("g.outlines")).to_be_hidden()
    page.get_by_label("Outlines").check()
    picture, tooth = (
        page.locator(part).evaluate("element => element.getBoundingClientRect().toJSON()")
        for part in (".stage image", "g.outlines polygon")
    )
    zoom = picture["width"] / 200
    corner = (tooth["x"] - picture["x"]) / zoom, (tooth["y"] - picture["y"]) / zoom
    assert corner == pytest.approx((60, 20), abs=1)
    page.locator("#sites tbody tr").first.hover()
    expect(page.locator(".marker.marked")).to_have_count(1)
    page.locator("#deliveries summary").first.click()
    expect(page.locator("#deliveries").get_by_text("sr to pacs")).to_be_visible()
    with page.expect_download() as report:
        page.get_by_role("link", name="Report (SR)").click()
    assert dcmread(report.value.path()).SOPClassUID == SR
    with page.expect_download() as drawn:
        page.get_by_role("link", name="Picture with findings").click()
    assert drawn.value.path().read_bytes().startswith(b"\x89PNG")


def test_the_overview_follows_a_paused_destination_by_itself(clinic, page):
    press(page, "Pause")
    expect(page.locator("#destinations .badge")).to_have_text("Paused")
    page.evaluate("window.sameDocument = true")
    assert send(clinic.node.port, image(4)) == [0]
    expect(page.locator("#delivering strong")).to_have_text("1")
    assert page.evaluate("window.sameDocument")
    assert page.locator("#throughput rect.done").count() >= 1
    assert page.locator("#latency circle").count() >= 2
    page.locator("#delivering").click()
    page.locator("tbody a").click()
    press(page, "Give up")
    expect(page.locator("#deliveries .badge")).to_have_text(["Given up", "Pending"])
    page.get_by_role("link", name="Overview").click()
    press(page, "Resume")
    expect(page.locator("#destinations .badge")).to_have_text("OK")


def test_analysing_again_leads_to_a_job_that_replaces_the_old(clinic, page):
    [job] = process(clinic.node, image(5))
    page.goto(f"{clinic.console.url}/jobs/{job['id']}")
    press(page, "Analyse again…")
    page.get_by_label("Pipeline").select_option("bitewing")
    press(page, "Analyse")
    expect(page.locator("#route")).to_contain_text("Bitewing")
    expect(page.locator("h1 .badge")).to_have_text("Done")
    page.locator("#route").get_by_role("link", name=f"Job {job['id']}").click()
    expect(page.get_by_text("These results are replaced")).to_be_visible()


def test_an_upload_is_analysed_and_sent_nowhere_until_it_is_resent(clinic, page):
    tried = image(6)

    def in_pacs():
        return [d for d in clinic.pacs.stored if d.StudyInstanceUID == tried.StudyInstanceUID]

    page.get_by_role("link", name="Try a file").click()
    file = {"name": "a.dcm", "mimeType": "application/dicom", "buffer": part10(tried)}
    page.get_by_label("Radiograph").set_input_files(file)
    press(page, "Analyse")
    expect(page.locator("h1 .badge")).to_have_text("Done")
    expect(page.locator("#deliveries")).to_contain_text("sent nowhere")
    assert in_pacs() == []
    press(page, "Resend…")
    press(page, "Resend")
    expect(page.locator("#deliveries .badge")).to_have_text(["Sent", "Sent"])
    assert len(in_pacs()) == 2


def test_the_theme_follows_the_system_until_it_is_switched(clinic, page):
    light, dark = "rgb(244, 246, 248)", "rgb(14, 19, 24)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    press(page, "Switch between light and dark")
    for name, words in (("Audit", "Anna at 127.0.0.1"), ("API", "/api/jobs/{job_id}/retry")):
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_text(words).first).to_be_visible()
        expect(page.locator("body")).to_have_css("background-color", light)
    press(page, "Sign out")
    expect(page.get_by_label("Secret")).to_be_visible()


def test_a_form_on_another_site_cannot_press_a_button(clinic, page):
    token = page.locator("[name=form_token]").first.input_value()
    form = f"""<form method="post" action="{clinic.console.url}/destinations/pause">
        <input name="form_token" value="{token}"><input name="destination" value="pacs">
        <button>Go</button></form>"""
    elsewhere = f"http://{LOOPBACK}:{clinic.pacs.port}/"  # only the browser answers for it
    page.route(elsewhere, lambda route: route.fulfill(body=form, content_type="text/html"))
    page.route("**/favicon.ico", lambda route: route.fulfill(body=""))
    page.goto(elsewhere)
    press(page, "Go")
    expect(page.get_by_text("This request came from another site.")).to_be_visible()
    assert not destination_states(clinic.node.store)[0]["paused"]
