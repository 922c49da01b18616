"""
Have salt-api answer ``GET /jobs`` with 503 while the ledger cannot tell.

Salt hands a runner's error on as its result, with 200, and has no hook for that. So this
module serves nothing itself: salt-api loads it before it starts its servers, and it wraps
the place where each of those gets the result. All other results pass unchanged.
"""

from __future__ import annotations

import functools
import http
import importlib
from typing import Any

import salt.exceptions
import salt.netapi
import salt.version

from saltext.ledger import callers
from saltext.ledger.errors import UnansweredError

__opts__: dict[str, Any]


def __virtual__() -> tuple[bool, str]:
    if "rest_cherrypy" in __opts__:
        _wrap_cherrypy()
    if "rest_tornado" in __opts__:
        _wrap_tornado()
    return False, "it has no server of its own"


def _wrap_cherrypy() -> None:
    run = salt.netapi.NetapiClient.run

    @functools.wraps(run)
    def checked(*args: Any, **kwargs: Any) -> Any:
        result = run(*args, **kwargs)
        # A POST may have several calls, and an error would cost the results of the others.
        if UnansweredError.became(result) and callers.among({("netapi/rest_cherrypy/app.py", "GET")}):
            raise salt.exceptions.SaltDaemonNotRunning(result)  # which it answers with 503
        return result

    salt.netapi.NetapiClient.run = checked


def _wrap_tornado() -> None:
    """Wrap the handler as it is defined. Salt imports it later, and under a name of the loader's."""

    def defined(handler: Any) -> None:
        if handler.__name__ != "JobsSaltAPIHandler":
            return
        serialize = handler.serialize

        def checked(self: Any, document: Any) -> Any:
            if isinstance(document, dict) and any(map(UnansweredError.became, document.get("return", ()))):
                self.set_status(http.HTTPStatus.SERVICE_UNAVAILABLE.value)
            return serialize(self, document)

        handler.serialize = checked

    bundled = salt.version.__version_info__ < (3007,)
    web = importlib.import_module("salt.ext.tornado.web" if bundled else "tornado.web")
    web.RequestHandler.__init_subclass__ = classmethod(defined)
