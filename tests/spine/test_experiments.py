import pytest

import thinkaloud


@pytest.mark.parametrize("name", ["bubble-sort", "thought-cloning", "precrime"])
def test_an_experiment_reports_beside_the_published_and_keeps_its_results(name, tmp_path):
    options = {"seeds": 1, "scale": 0.002, "workers": 1}
    report = thinkaloud.reproduce(name, tmp_path, **options)
    assert "published" in report.text.lower()
    (figure,) = tmp_path.glob("*/*.png")
    assert report.figures == [str(figure)]

    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
    assert thinkaloud.reproduce(name, tmp_path, **options) == report
    assert {path: path.stat().st_mtime_ns for path in written} == written
