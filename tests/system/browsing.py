"""Makes a page with mpisample-report, and uses it in a browser as a reader does.

A test file imports the fixtures that it needs by their functions' names, which end in `_fixture`.
"""

import itertools
import re
from pathlib import Path

import pytest

from harness import MPICH, ROOT
from reporting import chromium, record, report

UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9, "": 1}
TURNS = itertools.count()
FIRST = "first</script><script>document.title='run'</script>"
SECOND = "second<!--<img src=x onerror=alert(1)>&amp"


def amount(text):
    """The time or count that a text begins with."""
    number, unit = re.match(r"([\d.,]+) ?((?:s|ms|µs|ns)\b|)", text).groups()
    return float(number.replace(",", "")) * UNITS[unit]


def make_page(folder, *arguments):
    path = Path(folder, f"page-{next(TURNS)}.html").resolve()
    report(*arguments, "-o", path)
    return path


@pytest.fixture(name="opened_browser", scope="module")
def opened_browser_fixture():
    with chromium() as opened:
        yield opened


@pytest.fixture(name="browser")
def browser_fixture(opened_browser):
    """Fails the test if a script fails."""
    yield opened_browser
    assert opened_browser.get_log("browser") == []


@pytest.fixture(name="late_job", scope="module")
def late_job_fixture(area, build):
    """Both ranks run FIRST. Then rank 1 runs SECOND, while rank 0 waits in MPI_Barrier."""
    folder = record(MPICH, area / f"late-{next(TURNS)}", build("odd_names.c", mpi=MPICH), options=["--trace-mpi"])
    return folder, make_page(area, "html", folder)


@pytest.fixture(name="traced_job", scope="module")
def traced_job_fixture(area, build):
    """Each rank has two threads, whose work_ functions send messages."""
    program = build("choices.c", "-g", f"-I{ROOT}/include", mpi=MPICH)
    folder = record(MPICH, area / f"traced-{next(TURNS)}", program, options=["--trace-mpi", "--trace", "work_*"])
    return folder, make_page(area, "html", folder)


@pytest.fixture(name="page")
def page_fixture(browser, late_job):
    return Page(browser, late_job[1])


@pytest.fixture(name="traced")
def traced_fixture(browser, traced_job):
    return Page(browser, traced_job[1])


@pytest.fixture(name="page_of")
def page_of_fixture(browser):
    return lambda *arguments: Page(browser, make_page(".", *arguments))


class Page:
    def __init__(self, browser, path, address=""):
        from selenium.webdriver import Keys
        self.browser, self.path, self.keys = browser, path, Keys
        browser.get("about:blank")
        browser.get(path.as_uri() + (address and "#" + address))

    def script(self, text, *arguments):
        return self.browser.execute_script(text, *arguments)

    def wait(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait
        return WebDriverWait(self.browser, 60, 0.02).until(lambda _: condition())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)",
                           selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def named(self, selector, text):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".find(each => each.textContent === arguments[1])", selector, text)

    def click(self, selector, text=None):
        target = self.find(selector) if text is None else self.named(selector, text)
        self.script("arguments[0].scrollIntoView({block: 'center'})", target)
        target.click()

    def rows(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0] + ' tbody tr')]"
                           ".map(row => [...row.cells].map(cell => cell.textContent))", selector)

    def table(self, title):
        """The rows of the table with this title."""
        index = self.texts("#tables h2").index(title)
        return self.rows(f"#tables > :nth-child({index + 1})")

    def data(self):
        return self.script("return JSON.parse(document.getElementById('data').textContent)")

    def values(self, *fields):
        return [self.find(field).get_property("value") for field in fields]

    def times(self):
        """The chosen time range, or nothing."""
        return [float(text) for text in re.findall(r"([\d.]+) s", self.text("#chosen"))]

    def is_in_sight(self, selector):
        """Whether the window shows the element's first line, with nothing over it."""
        return self.script("const found = document.querySelector(arguments[0]), {x, y} = found.getBoundingClientRect();"
                           "return found.contains(document.elementFromPoint(x + 10, y + 10))", selector)

    def frames(self, selector=".frame"):
        """The share of the graph's width that the widest frame with each label has."""
        return dict(sorted(self.script("return [...document.querySelectorAll(arguments[0])].map("
                                       "frame => [frame.textContent, parseFloat(frame.style.width) / 100])", selector)))

    def zoomed(self):
        return self.text(".frame:not(.caller)").split("\n")[0]

    def show(self, view):
        self.click(f"#views [value={view}]")
        return self.frames()

    def type(self, field, text):
        """Replaces the field's text key by key."""
        self.find(field).send_keys(self.keys.CONTROL, "a", self.keys.NULL, text or self.keys.DELETE)

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def has_focus(self, selector):
        return self.script("return document.activeElement.matches(arguments[0])", selector)

    def tab_to(self, selector):
        for _ in range(40):
            if self.has_focus(selector):
                return
            self.actions().send_keys(self.keys.TAB).perform()
        raise AssertionError(f"Tab does not reach {selector}")

    def actions(self):
        from selenium.webdriver import ActionChains
        return ActionChains(self.browser, duration=0)

    def point(self, selector, across, down=8):
        """In the window: at a share of the element's width, and some pixels below its top."""
        box = self.script("const found = document.querySelector(arguments[0]); found.scrollIntoView({block: 'center'});"
                          "return found.getBoundingClientRect()", selector)
        return int(box["x"] + across * box["width"]), int(box["y"] + down)

    def hover(self, selector, across, down=8):
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(*self.point(selector, across, down))
        actions.perform()
        return self.find("#tooltip").text

    def drag(self, selector, start, end):
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(*self.point(selector, start)).pointer_down() \
            .move_to_location(*self.point(selector, (start + end) / 2)) \
            .move_to_location(*self.point(selector, end)).pointer_up()
        actions.perform()

    def has_colour(self, canvas, colour):
        return self.script("""
            const canvas = document.querySelector(arguments[0]);
            const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            return data.some((_, at) => at % 4 === 0 && arguments[1].every((part, i) => data[at + i] === part));
            """, canvas, colour)

    def state(self):
        """All that a choice changes."""
        return self.script("""
            const all = (selector) => [...document.querySelectorAll(selector)];
            return [all("input").map((field) => field.value), all("[aria-pressed=true]").map((on) => on.textContent),
                    all("#legend, #selection, #matched, #flame, #functions, #function-name, #trace-range, #call")
                        .map((part) => part.textContent)];""")
