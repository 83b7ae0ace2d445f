"""Keeping camera passwords out of messages."""

import re

_URL = re.compile(r"([a-z][a-z0-9+.-]*://)(\S*[^\s.,;:)'\"])", re.IGNORECASE)
_BARE_LOGIN = re.compile(r"[^\s:/@]+:[^\s/]\S*@")
_SETTING = re.compile(
    r"((?:user-pw|proxy-pw|passw(?:or)?d|passphrase|pwd|token)\s*=\s*)(\"[^\"]*\"|\S+)", re.IGNORECASE
)


def public_url(url: str) -> str:
    """The scheme and host alone. Cameras also take passwords in the path and in the query."""
    scheme, _, rest = url.partition("://")
    login, _, place = rest.rpartition("@")
    if re.search(r"[/?#]", login):  # the @ may lie in a password in the query, so what follows it is no safer
        return f"{scheme}://..."
    return f"{scheme}://{re.split(r'[/?#]', place)[0]}"


def redact(text: str) -> str:
    """For text that may quote what a user typed."""
    text = _URL.sub(lambda match: public_url(match[0]) if re.search(r"[@?=]", match[2]) else match[0], text)
    return _SETTING.sub(r"\1***", _BARE_LOGIN.sub("***@", text))
