"""`relbox report`: its files, and its page in a real browser."""

import os
import shutil
from xml.etree import ElementTree

import pytest
from board_records import record, runs, save
from PIL import Image
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from relbox.cli import main
from relbox.records.record import FinalFit, Trial
from relbox.records.record import Image as MethodImage

NAME = "<img src=x onerror=alert(1)>$^$"
ERROR = "</script><script>document.title='run'</script><!--"
TUNED = record(
    NAME,
    "db/t0",
    0.8,
    default_test_score=0.75,
    test_interval=(0.7, 0.95),
    image=MethodImage(digest="example/m@sha256:abc123"),
    trials=[
        Trial(index=0, config={"depth": 1}, val_metrics={"roc_auc": 0.6}),
        Trial(index=1, config={"depth": "<b>2</b>"}, val_metrics={"roc_auc": 0.65}),
        Trial(index=2, config={"depth": 3}, error=ERROR),
    ],
    final_fits=[FinalFit(trial=1, test_metrics={"roc_auc": 0.8}), FinalFit(trial=0, test_metrics={"roc_auc": 0.75})],
)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    errors = {NAME: 3.0, "constant-global": 4.0, "big": 5.0}
    kinds = {"big": "system"}
    results = save(
        folder / "results",
        [TUNED, record("broken", "db/t0", None, error=ERROR)],
        runs("constant-global", [0.5]),
        runs("big", [0.9], kind="system"),
        [record(name, "db/t1", mae, metric="mae", kind=kinds.get(name, "model")) for name, mae in errors.items()],
    )
    assert main(["report", "--results", str(results), "--out", str(folder / "out")]) == 0
    return folder / "out"


def svg_texts(path):
    return [node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_every_figure_is_written_as_png_and_svg(report):
    subjects = ("elo", "win-rates", "critical-difference", "cost")
    names = [f"{subject}-{board}" for subject in subjects for board in ("models", "all")]
    for name in [*names, "tuning", "runtimes", "scores"]:
        with Image.open(report / f"{name}.png") as picture:
            assert picture.convert("L").getextrema()[0] < 100, name
        assert any("<img src=x" in text for text in svg_texts(report / f"{name}.svg")), name
    assert {"big", "system", "1000"} <= set(svg_texts(report / "elo-all.svg"))
    assert "<pattern" in (report / "elo-all.svg").read_text(), "systems are hatched"
    assert "<pattern" not in (report / "elo-models.svg").read_text()


def test_a_summary_is_small_repeatable_and_drops_a_board_that_is_gone(report, tmp_path):
    command = ["report", "--results", str(report.parent / "results"), "--out", str(tmp_path), "--summary"]
    assert main(command) == 0
    assert len(list(tmp_path.iterdir())) == 7
    assert all(path.read_bytes() == (report / path.name).read_bytes() for path in tmp_path.iterdir())
    assert main([*command, "--method", "big"]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["leaderboard.csv", "leaderboard.md", "scores.csv"]


def test_one_method_gets_a_page(tmp_path):
    assert main(["report", "--results", str(save(tmp_path, runs("a", [0.7125]))), "--out", str(tmp_path / "out")]) == 0
    page = (tmp_path / "out/index.html").read_text()
    assert "0.7125" in page and "Elo needs two methods" in page


@pytest.fixture(scope="module")
def chromium(unavailable, tmp_path_factory):
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not binary or not driver:
        unavailable("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in [*FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('chromium')}", *as_root]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def browser(chromium, report, tmp_path, request):
    """The page alone in a folder. Anything that it tried to load or run against its policy would be logged."""
    metrics = {"width": request.param, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    chromium.get(shutil.copyfile(report / "index.html", tmp_path / "index.html").as_uri())
    yield chromium
    assert chromium.get_log("browser") == []


def shown(browser, selector):
    return [node.text for node in browser.find_elements(By.CSS_SELECTOR, selector) if node.is_displayed()]


@pytest.mark.browser
def test_the_page_fits_draws_its_figures_and_switches_boards(browser):
    assert browser.execute_script("const e = document.documentElement; return e.scrollWidth <= e.clientWidth")
    assert browser.execute_script("return [...document.images].map(image => image.naturalWidth > 0)") == [True] * 10
    assert shown(browser, ".board .name") == [NAME, "constant-global"]
    assert ERROR in shown(browser, ".notes")[0]
    browser.find_element(By.CSS_SELECTOR, "[data-show=all]").click()
    assert shown(browser, ".board .name") == [NAME, "big", "constant-global"]
    assert shown(browser, ".board .mark") == ["1 failed trial", "system"]
    assert len(shown(browser, "figure")) == 6
    assert shown(browser, ".scores .close") == ["0.8000"]
    browser.find_element(By.CSS_SELECTOR, "button[data-metric=mae]").click()
    assert shown(browser, ".scores .best") == ["3.000"]


@pytest.mark.browser
def test_a_score_leads_to_its_trials_digests_and_command(browser):
    browser.find_element(By.CSS_SELECTOR, ".scores td a").click()
    dialog = browser.find_element(By.TAG_NAME, "dialog")
    WebDriverWait(browser, 20).until(lambda _: dialog.is_displayed())
    text = dialog.get_property("textContent")
    for expected in (NAME, ERROR, "<b>2</b>", TUNED.code_digest, TUNED.data_fingerprint, TUNED.image.digest):
        assert expected in text
    assert shown(browser, "dialog pre")[0].startswith(f"relbox reproduce {TUNED.run_id} --results ")
    assert shown(browser, ".trials .selected td")[:3] == ["1 chosen", "0.6500", "0.8000"]
    assert browser.title == "relbox leaderboard"
    browser.find_element(By.ID, "close").click()
    WebDriverWait(browser, 20).until(lambda _: "#" not in browser.current_url)
    assert not dialog.is_displayed()
