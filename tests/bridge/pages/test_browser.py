"""A page in Chromium, wide and narrow. It is opened from the disk, and must ask for nothing more."""

import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.cli import sinc

QUIET = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)

# The last two fail at lengths that a browser's numbers cannot tell apart.
CELLS = {
    "<img src=x onerror=alert(1)>.json": {"a": 1, "b": -1.25, "U": 1, "threshold": 0.5},
    "proved.json": {"a": 0.1, "b": -0.1, "U": 1},
    "farther.json": {"a": 1, "b": f"-{2 * 10**20 + 1}/{2 * 10**20 + 2}", "U": 1, "threshold": 0.5},
    "far.json": {"a": 1, "b": f"-{2 * 10**20 - 1}/{2 * 10**20}", "U": 1, "threshold": 0.5},
}

SPILT = """
const width = document.documentElement.clientWidth;
return [...document.querySelectorAll("main *")]
  .filter((each) => !each.closest(".scroll") && each.checkVisibility())
  .filter((each) => { const box = each.getBoundingClientRect(); return box.left < 0 || box.right > width; })
  .map((each) => each.outerHTML.slice(0, 80));
"""


@pytest.fixture
def browser():
    program, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (program and driver):
        (pytest.fail if os.environ.get("SINC_REQUIRE_BROWSER") else pytest.skip)("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses root.
    for name in QUIET.split() + ["no-sandbox"] * is_root:
        options.add_argument(f"--{name}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


def test_a_page_of_several_models(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, cell in CELLS.items():
        Path(name).write_text(json.dumps({"cell": cell}))
    assert sinc("verify", *CELLS, "--html", "page.html").exit_code == 10
    browser.get((tmp_path / "page.html").as_uri())

    def order_by(heading):
        browser.find_element(By.XPATH, f"//button[text()='{heading}']").click()
        return [each.text for each in browser.find_elements(By.CSS_SELECTOR, "table.sortable a")]

    near, proved, farther, far = CELLS
    assert order_by("Fails at") == [near, far, farther, proved]
    assert order_by("Fails at") == [farther, far, near, proved]
    assert order_by("Right up to") == [near, far, farther, proved]
    assert order_by("Right up to") == [proved, farther, far, near]

    parting = browser.find_element(By.CSS_SELECTOR, "#model-1 tr.parting")
    assert not parting.is_displayed()
    for link in browser.find_elements(By.CSS_SELECTOR, "table.sortable a"):
        link.click()
    assert parting.text.split()[:5] == ["5", ")", "1", "reject", "accept"]

    for width in (1400, 340):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        assert browser.execute_script(SPILT) == []
        curves = browser.find_elements(By.CSS_SELECTOR, "#model-4 svg path")
        assert len(curves) >= 8
        assert min(each.rect["width"] for each in curves) > 150
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []
