"""Keeping camera passwords out of messages."""

import re

# A URL that was taken for a path has lost one of its two slashes. A CAN adapter's path and a topic are no URLs.
_URL = re.compile(r"(?<![a-z])(?!(?:slcan|serial|ros):/[^/])([a-z][a-z0-9+.-]+:/)/?(\S*[^\s.,;:)'\"])", re.IGNORECASE)
_BARE_LOGIN = re.compile(r"[^\s:/@]+:[^\s/][^\n]*@")
_BARE_ADDRESS = re.compile(r"(?<![^\s'\"(])((?:\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|[\w.-]+:\d+)/)\S*[^\s.,;:)'\"]")
_QUERY = re.compile(r"\?[^\s=]*=\S*")
_SETTING = re.compile(
    r"((?:-pw|pass?(?:w(?:or)?d|phrase|wort)?|pwd|psw|token|secret|key|auth)\s*=\s*)(\"[^\"]*\"|'[^']*'|\S+)",
    re.IGNORECASE,
)


def public_url(url: str) -> str:
    """Return the scheme and host alone. Cameras also take passwords in the path and in the query."""
    scheme, _, rest = url.partition("://")
    login, _, place = rest.rpartition("@")
    if re.search(r"[/?#]", login):  # the @ may lie in a password in the query, so what follows it is no safer
        return f"{scheme}://..."
    return f"{scheme}://{re.split(r'[/?#]', place)[0]}"


def looks_like_address(text: str) -> bool:
    """Whether a name that is no file may be a camera's address. No part of such a name is safe to show."""
    return any(pattern.search(text) for pattern in (_URL, _BARE_LOGIN, _BARE_ADDRESS, _QUERY, _SETTING))


def redact(text: str) -> str:
    """Return text that may quote what a user typed, without any part of an address that can hold a password."""
    text = _URL.sub(lambda match: public_url(f"{match[1]}/{match[2]}"), text)
    text = _BARE_ADDRESS.sub(r"\1...", _BARE_LOGIN.sub("***@", _QUERY.sub("?***", text)))
    return _SETTING.sub(r"\1***", text)
