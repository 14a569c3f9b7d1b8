"""The entry point of `grasp-suck`. Nothing heavy is imported until a command runs."""

import atexit
import gc
import logging
import os
import pkgutil
import sys

from grasp_suck.cli.arguments import build_parser
from grasp_suck.errors import DeviceFault, InputError, Refused


def main() -> None:
    arguments = build_parser().parse_args()
    logging.basicConfig(format="grasp-suck: %(message)s")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Arrays are small, and idle threads spin.
    atexit.register(gc.freeze)  # A last collection over PyTorch's objects takes most of a second.
    try:
        if outputs := [name for name in arguments.outputs if getattr(arguments, name)]:
            from grasp_suck.cli.outputs import protect_inputs

            protect_inputs(arguments, outputs)
        pkgutil.resolve_name(f"grasp_suck.cli.{arguments.module}:{arguments.command}")(arguments)
    except (InputError, DeviceFault, Refused, OSError) as error:
        sys.exit(f"grasp-suck: {' '.join(str(error).splitlines())}")
    except ModuleNotFoundError as error:
        if error.name == "ray":
            sys.exit('grasp-suck: --workers needs Ray: pip install ".[ray]" in the clone')
        if arguments.module == "cell":
            sys.exit(
                f"grasp-suck: '{arguments.command}' needs ROS and the catkin build ({error}); "
                "use scripts/run"
            )
        raise
    except KeyboardInterrupt:
        print("grasp-suck: interrupted", file=sys.stderr)
        sys.exit(130)
