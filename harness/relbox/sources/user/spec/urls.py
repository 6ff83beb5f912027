"""The URL of a database server, and keeping its password out of whatever is shown or stored."""

import re
import urllib.parse

from relbox.core.errors import RelboxError

PASSWORD_ADVICE = "PostgreSQL's password goes in PGPASSWORD or ~/.pgpass."


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"[A-Za-z][\w+]+://", source))


def without_password(source: str) -> str:
    return split_password(source)[0] if is_url(source) else source


def split_password(url: str) -> tuple[str, list[str]]:
    """The URL without its secrets, and those as `password=...` options.

    People paste passwords with `@` and `/` unescaped, which urllib and libpq would take for part of the host.
    """
    scheme, _, rest = url.partition("://")
    place, *query = re.split(r"\?(?=\w+=)", rest, maxsplit=1)
    login, _, server = place.rpartition("@")
    user, _, password = login.partition(":")
    options = [option for text in query for option in text.split("&")]
    secrets = [option for option in options if urllib.parse.unquote(option).partition("=")[0].endswith("password")]
    public = "&".join(option for option in options if option not in secrets)
    secrets = [_escaped(secret) for secret in secrets + [f"password={password}"] * bool(password)]
    login = user.replace("@", "%40") + "@" if user else ""
    return f"{scheme}://{login}{server}{'?' * bool(public)}{public}", secrets


def _escaped(option: str) -> str:
    key, _, value = option.partition("=")
    return f"{key}={urllib.parse.quote(urllib.parse.unquote_to_bytes(value), safe='')}"


def check_postgres(url: str, where: str) -> None:
    if not re.match(r"postgres(ql)?(\+\w+)?://", url):
        raise RelboxError(
            f"{where}: of servers, relbox reads only postgresql://USER@HOST/DATABASE. Export the tables as files."
        )
