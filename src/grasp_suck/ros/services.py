"""Services that carry our errors across, and calls that have a time limit."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import rospy

from grasp_suck.errors import DeviceFault, InputError, Refused
from grasp_suck.msg import Result
from grasp_suck.ros.node import stopping

ERRORS = {Result.REFUSED: Refused, Result.FAULT: DeviceFault, Result.BAD_INPUT: InputError}


class Unreachable(DeviceFault):
    """The node is not there, died in the call, or did not answer in time."""


def serve(name: str, kind: Any, handle: Callable[[Any], dict[str, Any] | None]) -> None:
    """`handle` returns the response's fields or raises. SetBool and Trigger work too."""

    def answer(request: Any) -> Any:
        fields, result = {}, Result()
        try:
            fields = handle(request) or {}
        except (*ERRORS.values(), OSError) as error:
            code = next(
                (code for code, cause in ERRORS.items() if isinstance(error, cause)), Result.FAULT
            )
            result = Result(code, str(error))
        if "result" in kind._response_class.__slots__:
            return kind._response_class(result=result, **fields)
        return kind._response_class(
            **{"success": result.code == Result.OK, "message": result.message} | fields
        )

    rospy.Service(name, kind, answer)


class Client:
    """rospy's calls can hang for good, so each one runs on a thread that can be left behind."""

    def __init__(self, device: str, name: str, kind: Any, timeout: float) -> None:
        self._device, self._name, self._kind, self._timeout = device, name, kind, timeout

    def wait(self, timeout: float) -> None:
        try:
            rospy.wait_for_service(self._name, timeout)
        except rospy.ROSException as error:
            raise Unreachable(
                f"{self._device}: nothing serves {rospy.resolve_name(self._name)}"
            ) from error

    def __call__(self, *fields: Any, timeout: float | None = None) -> Any:
        if stopping.is_set():
            raise Unreachable(f"{self._device}: not called, because this node is shutting down")
        answer: Future[Any] = Future()
        threading.Thread(target=self._call, args=(fields, answer), daemon=True).start()
        limit = timeout or self._timeout
        deadline = time.monotonic() + limit
        while True:
            try:
                response = answer.result(min(0.5, limit))
                break
            except TimeoutError:
                if stopping.is_set() or time.monotonic() > deadline:
                    raise Unreachable(
                        f"{self._device}: no answer from {self._name} within {limit:.0f} s"
                    ) from None
        if hasattr(response, "result"):
            if response.result.code != Result.OK:
                raise ERRORS.get(response.result.code, DeviceFault)(response.result.message)
        elif not response.success:
            raise DeviceFault(response.message or f"{self._device}: {self._name} failed")
        return response

    def _call(self, fields: tuple[Any, ...], answer: "Future[Any]") -> None:
        try:
            answer.set_result(rospy.ServiceProxy(self._name, self._kind)(*fields))
        except Exception as error:  # rospy raises many kinds, its own and the socket's.
            answer.set_exception(
                Unreachable(f"{self._device}: the call to {self._name} failed ({error})")
            )
