"""In a real browser: searching, the address, the keyboard, touch and long episodes."""

import re

import pytest

import thinkaloud

expect = pytest.importorskip("playwright.sync_api").expect

OWN_CLOCK = {"viewport": {"width": 1100, "height": 700}}  # a tab that no other test shares
PHONE = {"viewport": {"width": 375, "height": 600}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def shifts(folder, cook, kitchen_spaces):
    """A long episode that changes its mind at every step, and a short one with one thought."""
    long = cook("a long shift", [f"stir pot {t}" for t in range(5000)])
    short = cook("a short shift", ["keep the soup warm"] * 100)
    short.observations["order"][60:] = "the guests have come"
    return thinkaloud.write_dataset(folder / "shifts", [long, short], kitchen_spaces).path


def swipe(page, selector, across, down):
    page.locator(selector).scroll_into_view_if_needed()
    box, touch = page.locator(selector).bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] * 0.7, box["y"] + box["height"] / 2
    for kind, share in [("touchStart", 0), *(("touchMove", n / 4) for n in range(1, 5))]:
        points = [{"x": x + across * share, "y": y + down * share}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_search_finds_any_text_and_goes_from_match_to_match(show, plant, shifts):
    page = show(plant, shifts)
    search, clock, facts = (page.locator(each) for each in ("#search", "#clock", "#facts"))
    for query, step, found in [
        ("istanbul", 150, "İstanbul"),
        ("ZOE", 130, "Zoë"),
        ("cafe", 100, "café"),
    ]:
        search.fill(query)
        expect(clock).to_have_text(f"step {step} / 150")
        expect(page.locator("#list mark").first).to_have_text(found)
    search.press("Enter")
    expect(clock).to_have_text("step 140 / 150")
    expect(page.locator("#match-count")).to_have_text("2 of 2 matches here")
    search.press("Enter")
    expect(facts).to_contain_text("run-8")
    page.locator("#previous-match").click()
    expect(facts).to_contain_text("run-7")
    expect(clock).to_have_text("step 140 / 150")

    page.locator("#sources button", has_text="shifts").click()
    expect(page.locator("#count")).to_have_text("0 of 2")
    for query, place in [("guests", "60 / 100"), ("wait", "0 / 100")]:  # a later text; an action
        search.fill(query)
        expect(clock).to_have_text(f"step {place}")


def test_the_address_follows_the_reader_and_back_returns(show, kitchen):
    page = show(kitchen)
    page.locator("#speed").select_option("2")
    page.locator("#play").click()
    page.wait_for_url(re.compile("step=[1-9]$"))
    expect(page.locator("#play")).to_have_attribute("aria-pressed", "true")
    page.locator("#scrubber").fill("3")
    page.locator("#filter").select_option(label="failure (1)")
    page.wait_for_url("**filter=Outcome%3Afailure")
    page.locator("#search").press_sequentially("juggle")
    page.wait_for_url("**#source=0&episode=1&step=1&search=juggle&filter=Outcome%3Afailure")
    page.reload()
    expect(page.locator("#list .found")).to_have_text(["juggle"])
    expect(page.locator("#filter")).to_have_value("Outcome:failure")
    page.locator("#tab-report").click()
    for _ in ("the report", "the search", "the filter"):
        page.go_back()
    expect(page.locator("h1")).to_have_text("make soup")
    expect(page.locator("#clock")).to_have_text("step 3 / 12")
    expect(page.locator("#count")).to_have_text("3 of 3")


def test_a_link_to_an_episode_that_isnt_there_says_so(show, kitchen):
    page = show(kitchen, place="#episode=734")
    expect(page.locator("#no-episodes")).to_contain_text("Episode 734 isn't among the 3")
    expect(page.locator("#player")).to_be_hidden()
    page.locator("#list button").last.click()
    expect(page.locator("h1")).to_have_text("make toast")


def test_the_keyboard_reaches_everything_and_text_keeps_its_direction(show, plant):
    page = show(plant)
    page.keyboard.press("/")
    page.keyboard.press("Escape")
    expect(page.locator("#search")).not_to_be_focused()
    for stop in ("#filter", "#list [aria-current]", "#segments [aria-current]"):
        page.keyboard.press("Tab")
        expect(page.locator(stop)).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.locator("#segments li").nth(1)).to_be_focused()
    for place in ("#reasoning .thought", "#segments [aria-current] > :last-child"):
        expect(page.locator(place)).to_have_css("direction", "rtl")
    for key in ("Tab", " "):
        page.keyboard.press(key)
    expect(page.locator("#clock")).to_have_text("step 110 / 150")  # it pressed Step back
    expect(page.locator("#reasoning .thought")).to_have_css("direction", "ltr")
    expect(page.locator("#play")).to_have_attribute("aria-pressed", "false")


def test_tab_passes_over_a_chat_of_many_long_texts(show, tmp_path):
    heard = [f"{t} " + "and so on " * 60 for t in range(30)]
    chat = {"observations": {"heard": heard}, "actions": ["go on"] * 30}
    page = show(thinkaloud.from_arrays([chat], tmp_path / "chat").path, place="#step=9")
    current = page.locator("#turns [aria-current]")
    current.focus()
    for key in ("Tab", " "):
        page.keyboard.press(key)
    expect(current.locator(".folded")).to_have_count(0)
    page.keyboard.press("Tab")
    expect(page.locator("#back")).to_be_focused()


@pytest.mark.parametrize("screen", [OWN_CLOCK])
def test_a_long_episode_makes_no_more_elements_than_the_screen_can_show(show, shifts):
    page = show(shifts, place="#step=4000")
    current = page.locator("#segments [aria-current]")
    expect(current).to_have_text("4000stir pot 4000")
    assert page.locator("#player *").count() < 1000
    first = page.locator("#segments li").first
    earliest = first.text_content()
    page.locator("#segments").evaluate("list => list.scrollTop = 0")
    expect(first).not_to_have_text(earliest)
    for width, height in [(1100, 1800), (900, 700)]:  # its rows overfill any panel, but only just
        page.set_viewport_size({"width": width, "height": height})
        for step in ("0", "4000"):
            page.locator("#scrubber").fill(step)
            assert page.locator("#segments").evaluate("it => it.scrollHeight > it.clientHeight")
            assert page.locator("#segments li").count() < 150
    for _ in range(10):
        page.keyboard.press("+")
    expect(page.locator(".span", has_text="stir pot 4001")).to_be_in_viewport()
    assert page.locator("#tracks *").count() < 100

    page.clock.install()
    page.clock.pause_at("2100-01-01")
    page.locator("#speed").select_option("60")
    page.locator("#play").click()
    for _ in range(5):  # a screen that draws five frames a second
        page.clock.fast_forward(200)
    assert int(page.locator("#scrubber").input_value()) == pytest.approx(4060, abs=2)


@pytest.mark.parametrize("screen", [PHONE])
def test_a_finger_scrolls_pans_and_seeks_on_the_timeline(show, shifts):
    page = show(shifts, place="#episode=1")
    clock, scroller = page.locator("#clock"), page.locator("#scroller")
    scroller.tap()
    expect(clock).to_have_text("step 50 / 100")
    before = page.evaluate("scrollY")
    swipe(page, "#scroller", 3, -120)
    page.wait_for_function(f"scrollY > {before}")
    expect(clock).to_have_text("step 50 / 100")
    swipe(page, "#scroller", -scroller.bounding_box()["width"] / 2, 0)
    expect(clock).to_have_text("step 20 / 100")

    for _ in range(3):
        page.locator("#zoom-in").tap()
    before = scroller.evaluate("it => it.scrollLeft")
    swipe(page, "#scroller", -150, 0)
    page.wait_for_function(f"document.getElementById('scroller').scrollLeft > {before + 50}")
    expect(clock).to_have_text("step 20 / 100")
    expect(page.locator("[aria-label=Thoughts] .span > span")).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("screen", [PHONE])
def test_on_a_phone_a_tap_reads_a_chart_and_settings_stay_whole(show, thinker, cloner):
    page = show(thinker, cloner, episodes=2, place="#view=report")
    chart = page.locator(".chart", has_text="validation success")
    last = chart.locator(".readout").text_content()
    chart.locator("> svg").tap(position={"x": 45, "y": 50})
    expect(chart.locator(".cursor")).to_have_attribute("visibility", "visible")
    expect(chart.locator(".readout")).not_to_have_text(last)
    lines = page.locator(".settings td span").evaluate_all(
        "all => all.map(it => it.getClientRects().length)"
    )
    assert set(lines) == {1}
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
