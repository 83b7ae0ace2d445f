"""Looking at a page in a real browser."""

SCREENS = ((390, 720), (844, 390), (1366, 650))


def text(browser, element):
    return (
        browser.execute_script("return document.getElementById(arguments[0]).innerText", element)
        .replace("\t", " ")
        .strip()
    )


def resize(browser, width, height):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 2, "mobile": width < 1000}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def edges(browser, element):
    script = "const r = document.getElementById(arguments[0]).getBoundingClientRect();"
    return browser.execute_script(f"{script} return [r.left, r.top, r.right, r.bottom]", element)


def assert_nothing_is_cut(browser, width):
    """Only a wide table may scroll sideways."""
    script = """return [...document.querySelectorAll("body *:not(.wide, .wide *, .chart, .chart *, .charts *)")]
      .filter(one => one.clientWidth && one.scrollWidth > one.clientWidth + 1).map(one => one.outerHTML.slice(0, 99))"""
    assert browser.execute_script(script) == []
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
