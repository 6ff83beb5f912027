"""The report's page in a real browser."""

import csv
import io
import shlex

import pytest
from board_records import many_runs, record, runs, save, some_kinds_each
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from toy_tasks import relbox, write_shop

from relbox.boards import formats
from relbox.boards.assembly import leaderboard
from relbox.boards.report.page import page
from relbox.core.image import Image
from relbox.records.record import FinalFit, Trial

pytestmark = pytest.mark.browser

NAME = "=<img src=x onerror=alert(1)>$^$&#"
ERROR = "</script><script>document.title='run'</script><!--"
TUNED = record(
    NAME,
    "db/t0",
    0.80001,
    default_test_score=0.75,
    test_interval=(0.7, 0.95),
    image=Image(digest="example/m@sha256:abc123"),
    trials=[
        Trial(index=0, config={"depth": 1}, val_metrics={"roc_auc": 0.6}),
        Trial(index=1, config={"depth": "<b>2</b>"}, val_metrics={"roc_auc": 0.65}),
        *(Trial(index=at, config={}, error=f'{ERROR} File "/home/ada/m/model.py"') for at in range(2, 30)),
    ],
    final_fits=[
        FinalFit(trial=1, test_metrics={"roc_auc": 0.80001}),
        FinalFit(trial=0, test_metrics={"roc_auc": 0.75}),
    ],
)


def write_page(folder, *groups, **choices):
    board = leaderboard(save(folder / "results", *groups), **choices)
    (folder / "index.html").write_text(page(board, {"elo.svg": b"<svg/>"}), encoding="utf-8")
    return folder / "index.html"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Two seeds, failed trials, a failed method, a damaged record, a system, and names that look like markup."""
    folder = tmp_path_factory.mktemp("secret")
    (folder / "results/torn").mkdir(parents=True)
    (folder / "results/torn/run.json").write_text("{")
    errors = [(NAME, 3.0, "model"), ("constant-global", 4.0, "model"), ("big", 2.0, "system")]
    return write_page(
        folder,
        [TUNED, record("broken", "db/t0", None, error=ERROR, task_file="../secret/t0.yaml")],
        runs("constant-global", [0.5]),
        runs("big", [0.80002], kind="system"),
        [
            record(name, "shop/t1", error + seed, metric="mae", kind=kind, seed=seed)
            for name, error, kind in errors
            for seed in (0, 1)
        ],
    )


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write_page(tmp_path_factory.mktemp("large"), many_runs(methods=20, tasks=40, seeds=1, trials=3))


class Reader:
    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def open(self, path, address="", width=1280):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.browser.get("about:blank")
        self.browser.get(path.as_uri() + address)

    def texts(self, selector):
        script = (
            "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText)"
        )
        return self.run(script, selector)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        self.run("arguments[0].scrollIntoView({block: 'center'})", self.find(selector))
        self.find(selector).click()

    def choose(self, name, text):
        Select(self.find(f"select[name={name}]")).select_by_visible_text(text)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def wait(self, condition):
        return WebDriverWait(self.browser, 30, 0.05).until(lambda _: condition())

    def dialog(self):
        self.wait(lambda: self.texts("dialog"))
        return self.find("dialog").get_property("textContent")

    def copied(self, selector):
        self.click(selector)
        self.wait(lambda: self.find(selector).text == "Copied")
        return self.run("return navigator.clipboard.readText()")

    @property
    def address(self):
        return self.browser.current_url.partition("#")[2]


@pytest.fixture
def reader(chromium):
    """Anything that a page tried to load or run against its policy would be logged."""
    chromium.execute_cdp_cmd(
        "Browser.grantPermissions", {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
    )
    yield Reader(chromium)
    assert chromium.get_log("browser") == []


def test_it_opens_with_answers_and_every_method_and_keeps_names_as_text(reader, small):
    reader.open(small)
    assert reader.texts("#answers strong") == ["big", "big", "Too few tasks to tell"]
    assert reader.texts("#ranking .name") == ["big", NAME, "constant-global"]
    assert reader.texts("#ranking .mark") == ["system", "28 failed trials"]
    assert reader.texts("#scores .score") == ["0.80002", "0.80001", "0.5000", "2.500", "3.500", "4.500"]
    assert reader.texts("#scores .close .score") == ["0.80001"]
    notes = reader.texts("#notes")[0]
    assert ERROR in notes and "torn/run.json is damaged" in notes and "--task t0.yaml" in notes
    assert "secret" not in small.read_text() and reader.browser.title == "relbox leaderboard"
    reader.choose("board", "Models")
    assert reader.texts("#answers strong")[0] == NAME
    assert "big" not in reader.texts("main")[0]


@pytest.mark.parametrize(
    ("menus", "choices"),
    [
        ({"kind": "Regression"}, {"task_type": "regression"}),
        ({"kind": "Per-event"}, {"task_type": "per_event"}),
        ({"database": "db3", "kind": "Recommendation"}, {"databases": ["db3"], "task_type": "recommendation"}),
    ],
)
def test_a_subset_is_ranked_as_on_the_command_line_and_survives_a_reload(reader, large, menus, choices):
    reader.open(large)
    for name, text in menus.items():
        reader.choose(name, text)
    reader.browser.refresh()
    board = leaderboard(large.parent / "results", **choices)
    assert reader.texts("#ranking .name") == [row.method for row in board.all.rows]
    assert reader.texts("#ranking .strong") == [formats.board_cells(row)["Elo"] for row in board.all.rows]
    assert reader.texts("#scores .name") == [task.partition("/")[2] for task in board.tasks]


def test_other_kinds_and_unsealed_scores_are_one_click_away(reader, tmp_path):
    reader.open(write_page(tmp_path, some_kinds_each(), paper=True))
    assert reader.texts("#ranking .name") == ["trees", "gnn", "constant-global"]
    for at, leader in enumerate(["mine", "ranker", "rt-plurel"], start=1):
        reader.click(f"#apart :nth-child({at})")
        assert reader.texts("#ranking .name")[0] == leader
        reader.browser.back()
        reader.wait(lambda: reader.texts("#ranking .name")[0] == "trees")
    reader.open(tmp_path / "index.html", "#scope=unsealed&task=rel-f1/driver-dnf&method=lightgbm")
    text = reader.dialog()
    assert "0.7303" in text and not any(word in text for word in ("reproduce", "digest", "Copy"))
    assert "reproduce" not in reader.texts("#scores .lead")[0]
    assert reader.texts("#cost .name") == reader.texts("#ranking .name")


def test_two_methods_are_compared_task_by_task(reader, small):
    reader.open(small)
    reader.click("#wins tbody tr:nth-child(3) td button")
    assert reader.texts("#verdict")[0].startswith("constant-global beats big on 0 tasks, loses on 2")
    reader.choose("b", NAME)
    reader.browser.refresh()
    assert reader.texts("#compare .best .score") == ["0.80001", "3.500"]
    assert reader.texts("#compare td:nth-child(5)") == ["-0.3", "+1"]
    assert reader.texts("#compare td:nth-child(6)") == ["-37.5%", "-22.2%"]


def test_a_table_sorts_and_is_copied_and_saved_in_that_order(reader, small, tmp_path):
    reader.open(small)
    for expected in (["big", NAME, "constant-global"], ["constant-global", NAME, "big"]):
        reader.click("#ranking th:nth-child(3) button")
        assert reader.texts("#ranking .name") == expected
    reader.browser.refresh()
    rows = list(csv.DictReader(io.StringIO(reader.copied("#ranking [title='Copy as CSV']"))))
    ranked = reversed(leaderboard(small.parent / "results").all.rows)
    assert [float(row["Elo"]) for row in rows] == [row.elo for row in ranked]
    assert rows[1]["Method"] == f"'{NAME}"
    assert r"| =\<img src=x onerror=alert(1)\>\$^\$\&# |" in reader.copied("#scores [title='Copy as Markdown']")
    reader.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    reader.click("#scores [title='Save as LaTeX']")
    reader.wait((tmp_path / "scores.tex").exists)
    latex = (tmp_path / "scores.tex").read_text()
    assert r"shop/t1 & MAE & \textbf{2.500} & 3.500 & 4.500 \\" in latex and r"\$\textasciicircum{}\$\&\#" in latex
    reader.click("#drawings button")
    reader.wait((tmp_path / "elo.svg").exists)
    assert (tmp_path / "elo.svg").read_text() == "<svg/>"


@pytest.mark.parametrize("width", [1280, 360])
def test_a_dialog_opens_at_its_top_has_an_address_and_leaves_no_step_behind(reader, small, width):
    reader.open(small, width=width)
    reader.choose("board", "Models")
    reader.click("#scores td button")
    text, address = reader.dialog(), reader.address
    for expected in (NAME, ERROR, "<b>2</b>", '"model.py"', TUNED.code_digest, TUNED.image.digest, "removed 12.5%"):
        assert expected in text
    assert reader.texts(".trials .selected td")[:3] == ["1 chosen", "0.6500", "0.8000"]
    assert reader.run("const d = document.querySelector('dialog'); d.scrollTop = 200; return d.scrollTop") == 200
    for close in (lambda: reader.click("#close"), lambda: reader.press(Keys.ESCAPE)):
        close()
        reader.wait(lambda: reader.address == "board=models")
        reader.click("#scores td button")
        assert reader.dialog() == text and reader.find("dialog").get_property("scrollTop") == 0
    reader.click("#close")
    reader.wait(lambda: reader.address == "board=models")
    reader.browser.back()
    reader.wait(lambda: reader.address == "")
    reader.open(small, f"#{address}", width)
    assert reader.dialog() == text
    reader.press(Keys.ESCAPE)
    reader.wait(lambda: reader.address == "board=models")


def test_a_dialog_has_each_seed_and_an_address_that_is_out_of_date_says_so(reader, small):
    reader.open(small, "#task=shop/t1&method=big")
    assert "2.500 ± 0.71" in reader.dialog() and reader.texts("summary") == ["Seed 0: 2.000", "Seed 1: 3.000"]
    for address, message in (("#task=shop/t9&method=big", "no score of big on shop/t9"), ("#database=x", "no such")):
        reader.open(small, address)
        assert message in reader.texts("#notice")[0] and not reader.texts("dialog")


def test_a_single_method_gets_a_page_whose_command_reproduces_its_score(reader, tmp_path):
    task = write_shop(tmp_path / "shop")
    assert (
        relbox(
            "bench", "constant-global", "--task", task, "--results", "out", "--runtime", "local", cwd=tmp_path
        ).returncode
        == 0
    )
    (tmp_path / "index.html").write_text(page(leaderboard(tmp_path / "out"), {}), encoding="utf-8")
    reader.open(tmp_path / "index.html")
    assert reader.texts("#answers strong") == ["constant-global"]
    assert reader.texts("section h2") == ["Ranking", "Scores", "Cost", "Tuning"]
    reader.click("#scores td button")
    assert tmp_path.name not in reader.dialog()
    program, *arguments = shlex.split(reader.copied("dialog .command button"))
    result = relbox(*arguments, cwd=tmp_path / "out")
    assert (program, result.returncode) == ("relbox", 0) and "identical" in result.stdout, result.stderr


@pytest.mark.parametrize("width", [1280, 360])
def test_a_large_board_fits_loses_no_column_or_method_and_keeps_its_headings_in_view(reader, large, width):
    reader.open(large, width=width)
    assert reader.run("const e = document.documentElement; return e.scrollWidth <= e.clientWidth")
    headings = ["Method", "#", "Elo", "95% interval", "Mean rank", "Win rate", "Norm. score", "Time/task"]
    assert reader.texts("#ranking thead button") == headings
    methods = reader.texts("#ranking .name")
    assert len(methods) == 20 and reader.texts("#scores thead button")[2:] == methods
    assert all(reader.texts(f"#{section} .name") == methods for section in ("wins", "gaps", "cost", "tuning"))
    assert (len(reader.texts("#cost .track i")), len(reader.texts("#tuning .curve"))) == (20, 18)
    seen = """
        const table = document.querySelector(arguments[0]), line = table.rows[35], last = line.lastChild;
        last.scrollIntoView({block: "end", inline: "end"});
        return [table.rows[0].lastChild, line.firstChild].map(cell => {
            const box = cell.getBoundingClientRect();
            return cell.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
        });"""
    assert reader.run(seen, "#scores table") == reader.run(seen, "#compare table") == [True, True]


def test_the_keyboard_passes_the_page_in_a_few_stops_and_arrows_reach_any_score(reader, large):
    reader.open(large)
    focused = """
        const e = document.activeElement;
        return e.closest('table') ? e.closest('section').id : e.closest('footer')?.tagName"""
    stops = []
    while "FOOTER" not in stops and len(stops) < 25:
        reader.press(Keys.TAB)
        stops.append(reader.run(focused))
    assert list(filter(None, stops)) == ["ranking", "scores", "compare", "wins", "gaps", "cost", "tuning", "FOOTER"]
    reader.open(large)
    reader.press(Keys.TAB, Keys.RIGHT, Keys.ENTER, Keys.DOWN, Keys.DOWN, Keys.END, Keys.ENTER)
    last, task = reader.texts("#ranking .name")[-1], reader.texts("#scores .name")[1]
    assert f"{last} on db0/{task}" in reader.dialog()


def test_it_has_a_dark_theme_and_prints_light_and_whole(reader, large):
    def is_dark():
        return max(map(int, reader.run("return getComputedStyle(document.body).backgroundColor.match(/\\d+/g)"))) < 60

    def emulate(**settings):
        reader.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", settings)

    reader.open(large, width=980)
    emulate(features=[{"name": "prefers-color-scheme", "value": "dark"}])
    assert is_dark()
    reader.click("#theme")
    assert not is_dark()
    reader.click("#theme")
    emulate(media="print")
    reader.run("dispatchEvent(new Event('beforeprint'))")
    overflows = reader.run("""
        return [...document.querySelectorAll('.frame')]
            .map(e => [e, e.firstChild].map(each => each.getBoundingClientRect()))
            .map(([frame, table]) => table.height > frame.height + 1 || table.width > frame.width + 1)""")
    printed_dark = is_dark()
    emulate()
    assert not printed_dark and overflows == [False] * 7
