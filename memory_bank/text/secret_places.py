"""Secrets that their place gives away: in a URL, a header, or the arguments of a well-known program."""

import re
from collections.abc import Iterator

from memory_bank.text import secret_names

# Words of which the text must have one, a sign that it must have too, and the pattern. Words and sign are in lower
# case. The last group that matched is the secret.
_Place = tuple[tuple[str, ...], str, str]

_ARGUMENT = r"""(?:"([^"\n]{1,200}+)"|'([^'\n]{1,200}+)'|([^\s"'`|;&-][^\s"'`]{0,400}(?<![;,.)])))"""
_SAME_COMMAND = r"(?: [^\s|;&]{1,200}+| \\\n *+){0,16}?"

_YAML_DATA = r"(?m)(?P<head>^(?P<indent> *+)(?:data|stringData): *+\r?\n)(?P<values>(?:(?P=indent) [^\n]*+\n?)++)"
_YAML_VALUE = r"(?m)^( ++(?:[\w.-]++: ++)?+)(?![|>][+-]?\r?$|[\w.-]++:\r?$|[\"']?(?:\{\{|\$\{|<)|#)[^\r\n]++"
_JSON_DATA = r'(?P<head>"(?:data|stringData)\\?": ?\{)(?P<values>[^{}]*+)'
_JSON_VALUE = r'(": ?\\?")(?:[^"\\]|\\[^"])++'


def _after_flag(flag: str, *programs: str) -> _Place:
    return (programs, f" {flag.lower()}", rf"(?<![\w-])(?:{'|'.join(programs)}){_SAME_COMMAND} {flag}[ =]?{_ARGUMENT}")


_PLACES = (
    # postgres://user:SECRET@host, where the user may be an address
    (("://",), "@", r"://[^\s/:]{0,256}+:(?!\d{1,5}[/?])([^\s\"'`]{1,256})@(?=[\w\[])"),
    # The same in a mistyped URL, with one slash
    ((":/",), "@", r"\w:/[\w.-]{1,80}+:([^\s\"'`@/]{1,256}+)@\w"),
    # user@example.com:SECRET at the end of a line; after git@ or in a copy comes a path
    (
        ("sasl", "smtp", "imap", "login", "cred", "account"),
        "@",
        r"(?m)(?<![^\s\"'])(?!git@)[\w.+-]{1,64}+@[\w-]{1,63}+\.[a-z.]{2,63}+:(?!\d++\r?$)([^\s/~.:]{8,200}+)\r?$",
    ),
    # https://SECRET@host
    (("://",), "@", r"://(?=[^\s/:@]{0,40}\d)([\w-]{20,256}+)@"),
    # user:SECRET@tcp(host)
    (("@tcp(",), ":", r"\w:([^\s:]{1,200})@tcp\("),
    # jdbc:oracle:thin:user/SECRET@host
    (("jdbc:oracle:", "sqlplus "), "@", r"(?:thin:|oci:|sqlplus )\w{1,80}+/([^\s@]{1,200}+)@"),
    # https://host/file?sig=SECRET
    (("sig=", "signature="), "", r"(?i)[?&-](?:sig|signature)=([\w%+/=-]{16,}+)"),
    # https://host/callback?code=SECRET
    (
        ("key=", "code=", "sid=", "session=", "sessionid=", "ticket="),
        "",
        r"(?i)[?&;](?:key|code|sid|j?session(?:id)?|ticket)=(?=[\w%.~+/-]{0,60}\d)([\w%.~+/=-]{12,}+)",
    ),
    # -Dsonar.login=SECRET
    (("sonar.login",), "", rf"sonar\.login ?[=:] ?{_ARGUMENT}"),
    # kubectl create secret generic db --from-literal=name=SECRET
    (("create secret ",), "--from-literal", rf"--from-literal[= ][\"']?[\w.-]{{1,80}}+={_ARGUMENT}"),
    # curl -b name=SECRET; with no equals sign it is a file
    (
        ("curl ",),
        "=",
        r"""\s(?:-b ?|--cookie[ =])(?:["'][\w.-]{1,80}+=([^\n"']++)|[\w.-]{1,80}+=([^\s"']++))""",
    ),
    # パスワード：SECRET, in kana alone up to the line's end
    (("パスワード",), "", r"(?m)パスワード[:：] ?([ぁ-ヿ]{6,}+)(?<!ください)(?<!ません)(?<![でま]す)\r?$"),
    # Authorization: Basic SECRET
    (
        ("authorization",),
        "",
        r"(?i)authorization[\"']?[ \t]{0,9}[:=,][ \t\"']{0,9}(?:basic|bearer|token|bot|api-?key) ([\w.~+/=-]{6,}+)",
    ),
    # Bearer SECRET
    (("bearer ",), "", r"(?i)\bbearer (?=[\w.~+/-]{0,40}\d)([\w.~+/=-]{12,}+)"),
    # Cookie: SECRET
    (("cookie:",), "=", r"(?i)cookie: ?([\w.-]{1,80}+=[^\n\"']{6,}+)"),
    # curl -u user:SECRET
    (("curl ",), "-u", r"\s(?:-u ?|--user[ =])[\"']?[^\s:]{1,80}+:([^\s\"'$][^\s\"']*+)"),
    # mysql -pSECRET; after a space comes the database
    (("mysql", "mariadb"), " -p", rf"\b(?:mysql|mariadb)\w{{0,9}}+{_SAME_COMMAND} -p(?!\d++:\d){_ARGUMENT}"),
    (("sshpass",), " -p", rf"\bsshpass -p ?{_ARGUMENT}"),
    _after_flag("-p", "docker login", "podman login", "registry login", "az login", "oc login", "cf login"),
    _after_flag("-p", "mongosh", "mongodump", "mongorestore", "cqlsh"),
    _after_flag("-P", "sqlcmd", "zip", "unzip", "mosquitto_pub", "mosquitto_sub", "ipmitool"),
    _after_flag("-w", "ldapsearch", "ldapadd", "ldapmodify", "add-generic-password"),
    _after_flag("-a", "redis-cli"),
    # smbclient -U user%SECRET
    (("smbclient", "rpcclient"), "%", r"-U ?[\"']?[^\s%]{1,80}+%([^\s\"']{1,200}+)"),
    # DriverManager.getConnection(url, "user", "SECRET")
    (("getconnection(",), ",", r'getConnection\([^,;]{1,200}+,[^,;]{1,80}+,\s{0,40}+"([^"\n]{1,200}+)"'),
    # Client("an id that was masked for its shape", "SECRET")
    (("[redacted]",), ",", r"""\(\s{0,40}+["']\[REDACTED\]["'],\s{0,40}+["']([A-Za-z0-9+/=]{24,}+)["']"""),
    # new Wallet("0xSECRET")
    (
        ("wallet(", "from_key(", "keytoaccount("),
        "",
        r"""(?:Wallet|from_key|KeyToAccount)\(\s{0,40}+["']((?:0x)?[0-9a-fA-F]{64})["']""",
    ),
    # net use Z: share /user:bob SECRET
    (("net use ",), "/user:", rf"net use [^\n]{{0,200}}?/(?i:user):\S{{1,80}}+ (?![/*]){_ARGUMENT}"),
    # username bob secret 0 SECRET, in a router's configuration
    (
        ("username ", "enable "),
        "",
        r"(?m)^ *+(?:enable|username \S{1,80}+(?: privilege \d++)?) (?:secret|password) \d (\S++)",
    ),
    # if sudo asks, type SECRET, where it has a letter and a digit
    (
        ("asks", "prompt"),
        "sudo",
        r"\bsudo (?:asks|prompts)[^\n.]{0,40}? (?:type|enter|use) (?=\S{0,40}\d)(?=\S{0,40}[a-z])(?=\S{6})" + _ARGUMENT,
    ),
    # htpasswd -b file user SECRET
    (("htpasswd -",), "", rf"htpasswd -[A-Zac-z]{{0,4}}b[A-Za-z]{{0,4}} \S{{1,200}}+ \S{{1,80}}+ {_ARGUMENT}"),
    # rabbitmqctl add_user bob SECRET
    (("rabbitmqctl ",), "", rf"rabbitmqctl (?:add_user|change_password|authenticate_user) \S{{1,80}}+ {_ARGUMENT}"),
    # gh secret set NAME --body SECRET
    _after_flag("--body", "gh secret set"),
    _after_flag("-b", "gh secret set"),
    # aws configure set aws_secret_access_key SECRET
    (("configure set ",), "aws_se", rf"configure set \S{{0,80}}?aws_se(?:cret_access_key|ssion_token) {_ARGUMENT}"),
    # host:5432:database:user:SECRET, a line of .pgpass
    (
        (":5432:", ":5433:", ":6432:"),
        "",
        r"(?<![^\s\"'`])[\w.*-]{1,200}+:(?:543[23]|6432)(?::[A-Za-z_*][\w.-]{0,80}+){2}:([^\s\"'`]{1,200}+)",
    ),
    # log in with admin / SECRET, where it has a letter and a digit
    (
        ("log in ", "login ", "sign in "),
        " / ",
        r"(?i)\b(?:log ?in|sign in) (?:with|as|using|is) [\w.@+-]{1,80}+ / (?=\S{0,40}\d)(?=\S{0,40}[a-z])(?=\S{8})"
        + _ARGUMENT,
    ),
    (("vault login ",), "", r"vault login (?=[\w.-]{0,40}\d)([\w.=-]{8,}+)"),
    (("convertto-securestring",), "", r"(?i)ConvertTo-SecureString (?:-String )?[\"']([^\"'\n]{1,200}+)"),
    # echo SECRET | docker login --password-stdin
    (
        ("--password-stdin", "--with-token", "sudo -s", "chpasswd", "passwd --stdin", "secret set", "secret put"),
        "|",
        rf"\b(?:echo|printf)(?: -n| ['\"]?%s(?:\\n)?['\"]?)? {_ARGUMENT} *+\|(?=[^\n|]{{0,200}}?"
        r"(?:--password-stdin|--with-token|sudo -S|chpasswd|passwd --stdin|secret set|secret put))",
    ),
    (("--password-stdin", "--with-token"), "<<<", rf"(?:-stdin|-token)[^\n<]{{0,120}}+<<< ?{_ARGUMENT}"),
    # CREATE USER bob IDENTIFIED BY 'SECRET'
    (
        ("password '", "identified "),
        "'",
        r"(?i)(?:(?:with|encrypted|login) password|identified(?: with \w{1,40})? by) '([^'\n]{1,200}+)'",
    ),
    # auth=("user", "SECRET"), login("user", "SECRET")
    (
        ("auth=(", "auth(", "login(", "credential(", "credentials(", "authenticate("),
        ",",
        r"(?i)(?:auth=?|login|credentials?|authenticate)\([\"'][^\"'\s]{1,80}+[\"'], ?[\"']([^\"'\s]{1,200}+)[\"']\)",
    ),
)


def mask(text: str, mark: str) -> str:
    """Put `mark` in place of each secret."""

    def masked(match: re.Match[str]) -> str:
        from memory_bank.text import literals

        group = match.lastindex or 0
        if literals.is_placeholder(match[group]):
            return match[0]
        return match.string[match.start() : match.start(group)] + mark + match.string[match.end(group) : match.end()]

    lowered = text.lower()
    for words, sign, pattern in _PLACES:
        if sign in lowered and any(map(lowered.__contains__, words)):
            text = re.sub(pattern, masked, text)
    if "Secret" in text and "kind" in text:
        text = "\n---".join(_mask_kubernetes_secret(document, mark) for document in text.split("\n---"))
    if "\n" in text and any(map(lowered.__contains__, ("pass", "secret", "token", "key"))):
        text = "\n".join(_mask_columns(text.split("\n"), mark))
    return text


def _mask_kubernetes_secret(document: str, mark: str) -> str:
    """Mask every value under a Secret's `data` and `stringData`, in YAML or JSON."""
    if not re.search(r"""kind\\?"?: ?\\?["']?Secret\b""", document):
        return document

    def masked(pattern: str, block: re.Match[str]) -> str:
        return block["head"] + re.sub(pattern, rf"\1{mark}", block["values"])

    document = re.sub(_YAML_DATA, lambda block: masked(_YAML_VALUE, block), document)
    return re.sub(_JSON_DATA, lambda block: masked(_JSON_VALUE, block), document)


def _mask_columns(lines: list[str], mark: str) -> Iterator[str]:
    """Mask the cells under a heading that says secret, in a Markdown table, CSV or TSV."""
    separator, width = "", 0
    columns: list[int] = []
    for line in lines:
        if not columns or line.count(separator) != width:
            separator = max("|\t,", key=line.count)
            width = line.count(separator)
            columns = _secret_columns(line.split(separator)) if width else []
            yield line
            continue
        from memory_bank.text import literals

        cells = line.split(separator)
        for column in columns:
            value = cells[column].strip(' \r`"')
            if literals.likeness(value, may_be_code=True) >= literals.MIXED:
                cells[column] = cells[column].replace(value, mark)
        yield separator.join(cells)


def _secret_columns(cells: list[str]) -> list[int]:
    headings = [cell.strip(' \r`"*').replace(" ", "_") for cell in cells]
    if not all(heading.isidentifier() and heading.count("_") < 3 for heading in headings if heading):
        return []
    if not all(headings[1:-1]) or bool(headings[0]) != bool(headings[-1]):  # a line of a list in code ends in a comma
        return []
    kinds = [secret_names.says_secret(heading) if heading.lower() != "pass" else None for heading in headings]
    return [column for column, kind in enumerate(kinds) if kind in ("password", "token")]
