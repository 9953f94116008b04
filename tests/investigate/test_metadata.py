import pytest

from bisect_env.investigate.recording.case import repository_in


@pytest.mark.parametrize("host", ["github.com", "gitlab.com"])
def test_the_repository_is_read_from_a_packages_metadata(host, tmp_path):
    path = tmp_path / "METADATA"
    path.write_text(f"Project-URL: Funding, https://{host}/sponsors/a\nProject-URL: Source, https://{host}/a/b.git\n")
    assert repository_in([path]) == f"https://{host}/a/b"
