"""Secrets reach nothing that we write or inject. Every secret here is invented, most of them at run time."""

import base64
import random
import string

import pytest
from detect_secrets import SecretsCollection
from detect_secrets.settings import default_settings
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.text.redaction import redact
from support.machine import snapshot

COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"
LEAKY = f"DB_PASSWORD=otter-91-fake postgres://u:fakepw@db.invalid/x <private>hush\nhush</private> at {COMMIT}"


def test_secrets_are_in_nothing_that_we_write_or_inject(project):
    chat = project.chat()
    chat.prompt(f"Connect to postgres with {LEAKY}")
    chat.shell(f"run {LEAKY}", error=f"error: {LEAKY}")
    chat.answer(LEAKY)
    chat.end()
    for command in (
        ["done", "--summary", LEAKY, "--lesson", LEAKY],
        ["note", LEAKY, "--body", LEAKY],
        ["task", "add", LEAKY],
        ["idea", LEAKY],
        ["log", LEAKY],
    ):
        project.mb(*command)
    hand_written = project.write(".memory-bank/status.md", f"**Focus:** connect {LEAKY}\n")
    told = (
        project.chat().prompt("Connect to postgres")
        + project.mb("recall", "connect postgres").stdout
        + project.mb("show", "status.md").stdout
    )
    hand_written.unlink()
    written = b"".join(data for data in snapshot(project.machine.root, without=("home/.cursor/skills",)).values())
    for secret in ("otter", "fakepw", "hush"):
        assert secret not in told and secret.encode() not in written
    assert COMMIT in told


def invented_secrets(seed):
    dice = random.Random(seed)

    def some(count, alphabet=string.ascii_letters + string.digits):
        return "".join(dice.choices(alphabet, k=count))

    def encoded(text):
        return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")

    upper, hexadecimal = string.ascii_uppercase + string.digits, "0123456789abcdef"
    bare = [
        "AKIA" + some(16, upper),
        "ghp_" + some(36),
        "glpat-" + some(20),
        f"xoxb-{some(12, string.digits)}-{some(12, string.digits)}-{some(24, hexadecimal)}",
        f"sk-{some(20)}T3BlbkFJ{some(20)}",
        "sk_live_" + some(24),
        f"SG.{some(22)}.{some(43)}",
        "SK" + some(32, hexadecimal),
        "sq0csp-" + some(43),
        "AKC" + some(30),
        "pypi-AgEIcHlwaS5vcmc" + some(80),
        f"{some(32, hexadecimal)}-us12",
        f"{some(9, '123456789')}:{some(35)}",
        f"M{some(23)}.{some(6)}.{some(27)}",
        ".".join([encoded('{"alg":"HS256"}'), encoded(f'{{"sub":"{some(12)}"}}'), some(43)]),
    ]
    forms = [
        ("https://deploy:{}@git.example.invalid/x", some(14)),
        ('password = "{}"', some(14)),
        ('"api_key": "{}",', some(30)),
        ('aws_secret_access_key = "{}"', some(40)),
        ("AccountKey={}==", some(86)),
        ("//registry.example.invalid/:_authToken=npm_{}", some(36)),
        ("https://hooks.slack.com/services/T0A1B2C3D/B0A1B2C3D/{}", some(24)),
        ("-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", some(64)),
    ]
    return [(secret, secret) for secret in bare] + [(form.format(secret), secret) for form, secret in forms]


def judged(path, text):
    path.write_text(text + "\n")
    found = SecretsCollection()
    with default_settings():
        found.scan_file(str(path))
    return [secret.secret_value for _, secret in found if "REDACTED" not in secret.secret_value]


@pytest.mark.parametrize("seed", range(3))
def test_detect_secrets_finds_nothing_after_redaction(tmp_path, seed):
    for line, secret in invented_secrets(seed):
        assert judged(tmp_path / "before.txt", line), line
        assert secret not in redact(line) and not judged(tmp_path / "after.txt", redact(line)), line


@pytest.mark.parametrize(
    "line",
    [
        "password: zzq",
        "  db_password: zzq # prod",
        "export STRIPE_KEY=zzq12345abc",
        "mysql -u root -pzzq1 shop",
        "curl -u bob:zzq https://x.invalid",
        "curl -H 'Authorization: Bearer zzq.abc-def'",
        "deploy --token zzq --yes",
        "the password is zzq-123!",
        '{\\"password\\": \\"zzq two\\"}',
        "PASSWORD='two zzq words'",
        "redis://:zzq@cache:6379",
        "postgres://u:p@zzq/w@db.invalid/x",
        "clientSecret=zzq",
        "PGPASSWORD=zzq psql",
        "https://x.invalid/?a=1&access_token=zzq",
        "<private>a<private>b</private>zzq</private>",
        "<PRIVATE>never closed\nzzq",
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nzzqAAAAAAAAAAAAAAAAAAAAAAAAA\nBBBBBBBBBBBBBBBBBBBBzzq",
    ],
)
def test_redacted(line):
    assert "zzq" not in redact(line)


@pytest.mark.parametrize(
    "line",
    [
        f"commit {COMMIT} and 7c1e5a90-3b2d-4f68-9a41-d05e8b6c2f17",
        "max_tokens=100, sort_key=name, bypass=1",
        "def login(token: str, password: str) -> None:",
        "The token is expired, and the password: must be long",
        "password = os.environ['X']; token = make_token(user)",
        "API_KEY=$API_KEY TOKEN=${TOKEN}",
        "--- PASS: TestParser2 (0.1s)",
        "git@example.invalid:a/b.git http://localhost:8080/a@b ssh://git@example.invalid/a",
        "task-management-system-for-teams and sk-learn-compatible-estimators",
        "Wrap it in `<private>` tags",
    ],
)
def test_left_alone(line):
    assert redact(line) == line


@given(st.text(), st.text(), st.sampled_from(invented_secrets(0)))
def test_no_surrounding_text_shields_a_secret(before, after, case):
    line, secret = case
    assert secret not in redact(f"{before}\n{line}\n{after}")


def test_cutting_a_long_output_halves_no_secret(project):
    chat, token = project.chat(), "ghp_" + "Zq7" * 12
    chat.prompt("Run the noisy job")
    for padding in range(620, 680, 12):
        chat.shell(f"job {padding}", error=f"{'x' * padding} {token} {'y ' * 9000}{token} {'z' * padding * 2}")
    chat.stop()
    assert "Zq7" not in project.records()[chat.id]


@pytest.mark.parametrize(
    "text",
    [
        "<db.password>Zq40hunter9</db.password>",
        "aws configure set aws_secret_access_key Zq40hunter9abcdEFGH1234abcd",
        "echo 'Zq40hunter9' | docker login -u me --password-stdin",
    ],
)
def test_secrets_named_by_a_tag_a_setting_or_a_pipe(text):
    assert "hunter" not in redact(text)
