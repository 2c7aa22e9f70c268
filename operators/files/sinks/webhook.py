"""A URL that is sent each round's rows as JSON, in POST requests."""

import base64
import html
import io
import json
import re
import time
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from urllib.parse import quote, unquote, urlsplit

import polars as pl

import flow
from flow import explain, suggest
from operators.files.locations import Url
from operators.files.sinks.template import BodyTemplate
from operators.files.writing.values import for_json

_REQUEST_BYTES = 1_000_000
_SECONDS_FOR_ANSWER = 30
_LONGEST_RETRY_AFTER = 86_400
_PASSING = (408, 409, 423, 425, 429)


class WebhookSink(flow.Sink):
    takes = frozenset({"headers", "template", "batch_rows"})
    accumulates = True

    def plan(self, plan: flow.Plan, columns: flow.Shape) -> None:
        try:
            parts = urlsplit(self.url)
            if not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            plan.refuse("the URL is not of the form https://host/path; in a password, write / as %2F", "path")
        for name, value in self.options.headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.A) or re.search("[\r\n\0]", value.get_secret_value()):
                plan.problem(f'headers: "{name}" is no name for a header, or its value has a line break', "headers")
        self._template, self._is_by_row = None, False
        if self.options.template is not None:
            # Slack reads <!channel> and <url|label> as markup, and asks for just these three signs to be escaped.
            is_slack = parts.hostname == "slack.com" or parts.hostname.endswith(".slack.com")
            try:
                self._template = BodyTemplate(
                    self.options.template, partial(html.escape, quote=False) if is_slack else str
                )
            except flow.FlowError as error:
                plan.refuse(f"template: {error}", "template")
            self._is_by_row = "rows" not in self._template.columns or "rows" in columns.columns
            known = columns if self._is_by_row else flow.Shape({"rows": pl.List})
            for name in self._template.columns:
                if not known.has(name):
                    plan.problem(
                        f'template: "{name}" is not among the columns{suggest(name, known.columns)}', "template"
                    )

    def deliver(self, delivery: flow.Delivery) -> None:
        sent = delivery.progress
        for lines in self._requests(delivery):
            self._post(delivery.url, self._body(lines), f"{delivery.id}-{sent}-{len(lines)}")
            delivery.note_progress(sent := sent + len(lines))

    def _requests(self, delivery: flow.Delivery) -> Iterator[list[bytes]]:
        """The rows still to send, as JSON. A request that is made again has the same rows."""
        most, skip = 1 if self._is_by_row else self.options.batch_rows, delivery.progress
        lines: list[bytes] = []
        size = 0
        for batch in delivery.batches:
            for_json(batch.slice(skip)).write_ndjson(encoded := io.BytesIO())
            skip = max(0, skip - batch.height)
            for line in encoded.getvalue().splitlines():
                if lines and (len(lines) == most or size + len(line) > _REQUEST_BYTES):
                    yield lines
                    lines, size = [], 0
                lines.append(line)
                size += len(line) + 1
        if lines:
            yield lines

    def _body(self, lines: list[bytes]) -> bytes:
        rows = b'{"rows":[' + b",".join(lines) + b"]}"
        return self._template.fill(json.loads(lines[0] if self._is_by_row else rows)) if self._template else rows

    def _post(self, url: str, body: bytes, idempotency_key: str) -> None:
        from http.client import HTTPException
        from urllib import request

        # No handler follows redirects: that would turn the POST into a GET, or take the headers to another host.
        opener = request.OpenerDirector()
        for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
            opener.add_handler(handler)
        address, headers = self._address_and_headers(url)
        asking = request.Request(address, body, {"Idempotency-Key": idempotency_key, **headers})
        try:
            with opener.open(asking, timeout=_SECONDS_FOR_ANSWER) as answer:
                status, said = answer.status, answer.read(200) if answer.status >= 400 else b""
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise flow.Undelivered(f"{Url(url)}: {explain(cause) if isinstance(cause, OSError) else cause}") from None
        if not 200 <= status < 300:
            raise flow.Undelivered(
                f"{Url(url)} answered {status}{self._detail(url, status, said)}",
                retry_after=_seconds(answer.headers.get("Retry-After", "")),
                lasting=status < 500 and status not in _PASSING,
            )

    def _address_and_headers(self, url: str) -> tuple[str, dict[str, str]]:
        parts = urlsplit(url)
        headers = {"Content-Type": "application/json", "User-Agent": f"flow/{version('flowmine')}"}
        if parts.username is not None:
            login = unquote(f"{parts.username}:{parts.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        for name, value in self.options.headers.items():
            headers[name] = value.get_secret_value().encode().decode("latin-1")
        path, query = (quote(part, safe="!$%&'()*+,/:;=?@[]~") for part in (parts.path, parts.query))
        return parts._replace(netloc=parts.netloc.rpartition("@")[2], path=path, query=query).geturl(), headers

    def _detail(self, url: str, status: int, said: bytes) -> str:
        if status < 400:
            return ", a redirect; set `path` to the URL that takes the request"
        if status == 413:
            return ", so the request is too large; lower `batch_rows`"
        # Only a plain word such as "invalid_payload" is passed on, as a longer answer may quote a secret.
        text = said.decode(errors="replace").strip()
        return f": {text}" if re.fullmatch(r"[a-z_ ]{1,40}", text) and text not in url else ""


def _seconds(retry_after: str) -> float:
    """The header gives seconds, or a date."""
    from email.utils import parsedate_to_datetime

    try:
        is_number = re.fullmatch(r"\s*\d+(\.\d+)?\s*", retry_after)
        seconds = float(retry_after) if is_number else parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return 0.0
    return min(max(seconds, 0.0), _LONGEST_RETRY_AFTER)
