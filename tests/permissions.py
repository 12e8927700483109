"""Making a child process obey file permissions, which root does not."""

import ctypes
import os

_PR_CAPBSET_DROP = 24
_CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH = 1, 2
_libc = ctypes.CDLL(None)


def obey_permissions():
    """Give this as `preexec_fn`. The program that then starts has lost root's exemption."""
    if os.geteuid() == 0:
        for capability in (_CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH):
            assert _libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0) == 0
