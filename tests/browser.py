"""Checks in a real browser that a page can be read on a phone, and on paper."""

from pathlib import Path

PHONE = 390
PRINTED_WIDTHS = {"A4": 688, "Letter": 710}  # in pixels, within the margins
SMALLEST_TEXT = 11

# Each piece of text that shows: its words, its size as drawn, and whether it leaves the page, its cell or its drawing.
_TEXTS = """() => {
    const texts = [];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const element = walker.currentNode.parentElement;
        const range = document.createRange();
        range.selectNodeContents(walker.currentNode);
        const box = range.getBoundingClientRect();
        if (!walker.currentNode.data.trim() || !box.width) continue;
        const scale = element instanceof SVGElement ? element.getScreenCTM().a : 1;
        const frame = element.closest("td, th, svg, body").getBoundingClientRect();
        const right = Math.min(frame.right, document.documentElement.clientWidth);
        texts.push({
            words: walker.currentNode.data,
            size: parseFloat(getComputedStyle(element).fontSize) * scale,
            is_cut: box.left < frame.left - 1 || box.right > right + 5,
        });
    }
    return texts;
}"""


def assert_readable(page, path):
    """Assert that the page loads nothing, never scrolls sideways, cuts off no text, and has no tiny text on a phone."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path(path).resolve().as_uri())
    assert requests == [address]
    try:
        texts = _texts_that_fit(page, "screen", PHONE)
        assert [text for text in texts if text["size"] < SMALLEST_TEXT] == []
        for width in PRINTED_WIDTHS.values():
            _texts_that_fit(page, "print", width)
    finally:
        page.emulate_media(media="null")
        page.set_viewport_size({"width": 1000, "height": 800})


def _texts_that_fit(page, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    texts = page.evaluate(_TEXTS)
    assert texts
    assert [text["words"] for text in texts if text["is_cut"]] == [], f"{media}, {width} px"
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return texts
