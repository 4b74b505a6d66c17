"""An analysis that crashes or hangs its process on cue."""

import os
import time

from qadaemon.service.intake.jobs import run_job


def run_or_fail(job):
    match job.headers[0].common.scanner.serial:
        case "crash":
            os._exit(3)
        case "hang":
            time.sleep(3600)
        case "raise":
            raise ZeroDivisionError
    return run_job(job)
