"""A page's login form, filled in as a person would fill it in."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

_TYPED_INTO = ("text", "email", "tel", "number")
_NAMES_A_USER = re.compile(r"user|login|mail|name|account|ident", re.IGNORECASE)
_SIGNS_UP = re.compile(r"regist|sign[-_ ]?up|join|new-password", re.IGNORECASE)


class LoginForm(NamedTuple):
    action: str
    """As the page spells it."""
    values: list[tuple[str, str]]
    """What it sends if nothing is typed: hidden fields, ticked boxes, chosen options and its first button."""
    user_field: str | None
    password_field: str | None

    def filled(self, user: str | None, password: str, fields: Mapping[str, str]) -> list[tuple[str, str]]:
        typed = {name: value for name, value in [(self.user_field, user), (self.password_field, password)] if name}
        given = {name: value for name, value in typed.items() if value is not None} | dict(fields)
        return [*((name, value) for name, value in self.values if name not in given), *given.items()]


def find_login_form(html: str, fields: Mapping[str, str] | None = None) -> LoginForm | None:
    """The form with one password field, or else one that has a field which `fields` names.

    A form with several asks for a new password, and is never taken.
    """
    forms = [form for form in LexborHTMLParser(html).css("form") if len(_passwords(form)) < 2]
    found = [form for form in forms if _passwords(form)]
    found = found or [form for form in forms if any(_name(node) in (fields or ()) for node in form.css("[name]"))]
    return _read(min(found, key=_looks_like_signing_up)) if found else None


def _read(form: LexborNode) -> LoginForm:
    controls = [node for node in form.css("input,select,textarea,button") if "disabled" not in node.attributes]
    password = next(iter(_passwords(form)), None)
    above = controls[: controls.index(password)] if password in controls else controls
    typed = [node for node in above if _type(node) in _TYPED_INTO and _name(node)]
    named = [node for node in typed if _NAMES_A_USER.search(f"{_name(node)} {node.attributes.get('autocomplete')}")]
    user = next(reversed(named or typed), None)
    button = next((node for node in controls if _type(node) == "submit"), None)
    values = [(_name(node), _value(node)) for node in controls if _name(node) and (node == button or _is_sent(node))]
    action = (button and button.attributes.get("formaction")) or form.attributes.get("action") or ""
    return LoginForm(action, values, _name(user) if user else None, _name(password) if password else None)


def _passwords(form: LexborNode) -> list[LexborNode]:
    return [node for node in form.css("input[name]") if _type(node) == "password"]


def _looks_like_signing_up(form: LexborNode) -> bool:
    labels = [*form.attributes.values(), *(node.attributes.get("autocomplete") for node in _passwords(form))]
    return any(_SIGNS_UP.search(label or "") for label in labels)


def _is_sent(node: LexborNode) -> bool:
    if _type(node) in ("checkbox", "radio"):
        return "checked" in node.attributes
    return _type(node) not in ("submit", "button", "reset", "image", "file")


def _value(node: LexborNode) -> str:
    if node.tag == "select":
        option = node.css_first("option[selected]") or node.css_first("option")
        return (option.attributes.get("value", option.text(strip=True)) or "") if option else ""
    if node.tag == "textarea":
        return node.text()
    return node.attributes.get("value", "on" if _type(node) in ("checkbox", "radio") else "") or ""


def _name(node: LexborNode) -> str:
    return node.attributes.get("name") or ""


def _type(node: LexborNode) -> str:
    default = {"input": "text", "button": "submit"}.get(node.tag or "", "")
    return (node.attributes.get("type") or default).lower()
