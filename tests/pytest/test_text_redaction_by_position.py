"""Secrets that only their place in a command or a line gives away."""

import pytest

from memory_bank.text.redaction import MARK, redact


@pytest.mark.parametrize(
    "form",
    [
        "gh secret set DEPLOY_TOKEN --body {}",
        "gh secret set SMTP -R shop/web -b '{}'",
        "aws configure set aws_secret_access_key {}",
        "aws configure set profile.ci.aws_session_token {}",
        "rabbitmqctl add_user bob {}",
        "rabbitmqctl change_password bob '{}'",
        "db.example.invalid:5432:shop:bob:{}",
        "echo '*:5432:*:bob:{}' >> ~/.pgpass",
        "log in with admin / {}",
        "Sign in as bob@example.invalid / {} and look",
    ],
)
def test_the_secret_goes_and_the_rest_stays(form):
    assert redact(form.format("kite18-lamp7")) == form.format(MARK)


@pytest.mark.parametrize(
    "text",
    [
        'gh secret set DEPLOY --body "$VALUE"',
        "aws configure set region eu-west-1",
        "rabbitmqctl add_vhost shop2",
        "docker run -p 127.0.0.1:5432:5432 postgres:16",
        "src/big.py:5432:17:E501:too-long",
        "log in with Google / Microsoft",
        "sign in with SAML / OAuth2",
    ],
)
def test_a_look_alike_stays(text):
    assert redact(text) == text
