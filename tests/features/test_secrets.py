import pytest

from features.secrets import redacted


@pytest.mark.parametrize("password", ["plain", "a@b", "a/b", "a?b", "a#b", "a b", "a:b", "%40", ""])
@pytest.mark.parametrize("scheme", ["https", "postgresql+psycopg2"])
def test_no_part_of_a_password_is_left(scheme, password):
    text = f"cannot reach '{scheme}://me:{password}@host:5432/runs?token=abc' today"
    assert redacted(text) == f"cannot reach '{scheme}://host:5432/runs' today"


def test_a_token_as_user_and_a_password_like_a_port_go_too():
    assert redacted("https://token@host/a.zip") == "https://host/a.zip"
    assert redacted("postgresql://me:12/ab@host/runs") == "postgresql://host/runs"


@pytest.mark.parametrize(
    "text",
    ["https://host/set@v1/a.zip", "http://host:80/a@2x.zip", "sqlite:////home/me@work/mlflow.db"],
)
def test_an_address_without_secrets_is_unchanged(text):
    assert redacted(text) == text
