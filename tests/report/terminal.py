"""Run the command on a pseudo-terminal, and see the screen that a user would."""

import os
import pty
import select
import subprocess
import termios

import pyte

from tests.project.helpers import COMMAND

_SECONDS_OF_SILENCE = 120


class Terminal:
    def __init__(self, *arguments, columns=100, rows=40, cwd=None, **environment):
        self.screen = pyte.Screen(columns, rows)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self._master, slave = pty.openpty()
        size = {"COLUMNS": str(columns), "LINES": str(rows)}
        environment = {**os.environ, "TERM": "xterm-256color", "NO_COLOR": "", **size, **environment}
        self.process = subprocess.Popen(
            [*COMMAND, *arguments], stdin=slave, stdout=slave, stderr=slave, env=environment, cwd=cwd
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def _read(self, seconds=_SECONDS_OF_SILENCE):
        """Say whether something came."""
        try:
            data = os.read(self._master, 65536) if select.select([self._master], [], [], seconds)[0] else b""
        except OSError:  # The program has closed the terminal.
            data = b""
        self.raw += data
        self._stream.feed(data)
        return bool(data)

    def wait_for(self, *texts):
        """Read until the screen has the texts and the program waits for a key."""
        while not all(text in self.text for text in texts):
            assert self._read(), self.text
        while termios.tcgetattr(self._master)[3] & termios.ICANON and self.process.poll() is None:
            self._read(0.01)
        while self._read(0):
            pass

    def press(self, key):
        self.screen.reset()
        os.write(self._master, key.encode())

    def finish(self):
        while self._read():
            pass
        return self.process.wait(_SECONDS_OF_SILENCE)
