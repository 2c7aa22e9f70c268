"""When a host with a login form must log in. Sessions live in memory, so each run logs in afresh."""

from dataclasses import dataclass

from crawler.fetching.fetcher import Failure, Fault
from crawler.fetching.lease import Access, FormFields, Lease, Visit

_NO_USE = "the site shows no page after the login, so it may have refused the user and password"


@dataclass
class _Session:
    number: int = 0
    """How many logins have succeeded."""
    is_open: bool = False
    is_proven: bool = False
    """A page has come since the first login."""
    fields: FormFields | None = None
    refusal: Failure | None = None


class Logins:
    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}

    def refusal(self, origin: str) -> Failure | None:
        """A password that was refused is not tried again in this run, which could get the account locked."""
        return self._sessions[origin].refusal if origin in self._sessions else None

    def prepare(self, lease: Lease) -> None:
        """Tell a lease which session it is in, or that it must log in first."""
        session = self._session(lease.access)
        lease.session, lease.logs_in, lease.login_fields = session.number, not session.is_open, session.fields

    def take_login(self, lease: Lease, visit: Visit, fields: FormFields | None) -> Failure | None:
        """Returns the failure, if logging in has failed."""
        session = self._session(lease.access)
        if isinstance(visit.result, Failure):
            failure = _as_login_failure(visit.result, lease.access)
            session.refusal = None if failure.fault.may_pass else failure
            return failure
        session.number, session.is_open, session.fields = session.number + 1, True, fields
        lease.session = session.number
        return None

    def note_page(self, lease: Lease) -> None:
        self._session(lease.access).is_proven = True

    def note_logged_out(self, lease: Lease, is_first: bool) -> Failure | None:
        """Returns None if the page is to be asked for again after another login, and otherwise why it has failed."""
        session = self._session(lease.access)
        if lease.session == session.number:
            session.is_open = False
        if not (lease.logs_in and is_first):
            return None
        if not session.is_proven:
            session.refusal = _as_login_failure(Failure(Fault.FINAL, _NO_USE), lease.access)
        return session.refusal or Failure(Fault.FINAL, "the site asks for a login even straight after one", "login")

    def _session(self, access: Access) -> _Session:
        return self._sessions.setdefault(access.origin, _Session())


def _as_login_failure(failure: Failure, access: Access) -> Failure:
    where = access.login.url if access.login else access.origin
    fault = failure.fault if failure.fault.may_pass else Fault.FINAL
    return Failure(fault, f"the login at {where} failed: {failure.reason}", "login", failure.retry_after)
