from tandem.util.pages import Page


def test_users_text_stays_text(tmp_path):
    markup = '"><script>alert(1)</script>'
    page = Page(markup)
    page.text(markup)
    page.table([markup], [[markup]])
    page.image(b"", "png", markup)
    page.write(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text()
    assert "<script>" not in html
    assert html.count("&quot;&gt;&lt;script&gt;") == 7
