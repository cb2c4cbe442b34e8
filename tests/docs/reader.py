"""Someone who follows a page from its top, and puts their own addresses and ids in place of the page's."""

import re
import shlex
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp

from click.testing import CliRunner

from tenure.cli import main
from tests.docs import files
from tests.docs.addresses import reaches_out
from tests.docs.pages import commands, lines
from tests.servers.process import running

_LISTENS = r"tenure (serve|emulate) "
_STAYS = rf"{_LISTENS}|tenure agent "
_PLAIN = r"tenure (?!mcp )([^|&;()<>$~]*?)(?: > ([\w./-]+))?"
_EXITS_1 = r"^tenure survey status "
_APPLICATION = {"checkpoint_exists": lambda: False, "work": lambda: None}


class Reader(ExitStack):
    def __init__(self, page, server, monkeypatch):
        super().__init__()
        self.page, self.server, self._setenv = page, server, monkeypatch.setenv
        self._url, self._token, self._director, self._named = server.url, None, None, set()
        monkeypatch.setenv("TENURE_PROGRESS", "progress.jsonl")

    def python(self, source):
        assert "://" not in source, "It names an address: excuse it."
        self._connect(source)
        exec(compile(source, self.page.name, "exec"), dict(_APPLICATION))

    def sh(self, shown):
        line = self._made_mine(shown)
        assert not reaches_out(line, (self._url, self._director)), f"Excuse it, or list its program: {line}"
        self._supply(line)
        self._connect(line)
        if re.search(_STAYS, line):
            self._start(line)
        else:
            # A person types more slowly than an agent makes its first report.
            for _ in range(100):
                status, printed = self._run(line)
                if "does not report its GPUs" not in printed:
                    break
                time.sleep(0.2)
            assert status == bool(re.search(_EXITS_1, line)), f"{line}\n{printed}"

    def _made_mine(self, line):
        mine = {
            r"https://tenure\.example:8642|http://127\.0\.0\.1:8642": lambda: self._url,
            r"http://127\.0\.0\.1:8080": lambda: self._director or "http://no-emulator",
            r"(?<=--revision )\d+": self.server.revision,
            r"(?<=--period )\d+": self.server.closed_period,
            r"\b[0-9a-f]{12}\b": self.server.proposal,
            r"/var/lib/tenure\b": lambda: self.server.state,
            r"/var/lib/new\b": lambda: "new",
            r"/srv/lab\b": self._lab,
            r"^tenure qualify ": lambda: "tenure qualify --yes ",
            r"^make ": lambda: "make --old-file=install ",
        }
        for pattern, value in mine.items():
            line = re.sub(pattern, lambda _, value=value: str(value()), line)
        if re.search(_LISTENS, line):
            line = re.sub(r" --listen 127\.0\.0\.1:\d+", "", line) + " --listen 127.0.0.1:0"
        return line

    def _lab(self):
        Path("train.py").write_text("print('trained')")
        return Path.cwd()

    def _supply(self, line):
        """Each file that the line is the first to name, unless the line writes it."""
        written = re.findall(r"(?:--out|>|^tenure init|^tenure backup) (\S+)", line)
        first = 2 + bool(re.match(r"tenure (survey|import|audit|quote|emulate) ", line))
        for name in (word.rpartition("=")[2] for words in commands(line) for word in words[first:]):
            if name not in self._named and name not in written:
                self._named.add(name)
                files.write(name, self.page)
                for each in lines(files.COMMANDS.get(name, "") if not Path(name).exists() else ""):
                    self.sh(each)
        self._named.update(written)

    def _connect(self, example):
        """The address is always given, so that nothing falls back on the default."""
        self._setenv("TENURE_URL", self._url)
        self._setenv("TENURE_TOKEN", self._token or self.server.token_for(example))

    def _run(self, line):
        if plain := re.fullmatch(_PLAIN, line):
            result = CliRunner().invoke(main, shlex.split(plain[1]), input="y\n", catch_exceptions=False)
            if plain[2]:
                Path(plain[2]).write_bytes(result.stdout_bytes)
            return result.exit_code, result.output
        command = ["bash", "-o", "pipefail", "-c", line]
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=120)
        return done.returncode, done.stdout + done.stderr

    def _start(self, line):
        """It runs until the page ends. What follows calls the server or the emulator that began last."""
        log = Path(mkdtemp(dir="."), "bash.log")
        ready = {"serve": "console", "emulate": "Ctrl-C", "agent": "started"}[
            re.search(r"(serve|emulate|agent) ", line)[1]
        ]
        command = ["bash", "-c", re.sub(f"({_STAYS})", r"exec \1", line)]
        self.enter_context(running(command, log.parent, ready=lambda: re.search(ready, log.read_text())))
        said = log.read_text()
        if "tenure emulate " in line:
            self._director = re.search(r"http://127\.0\.0\.1:\d+", said)[0]
        elif "tenure serve " in line:
            self._url, self._token = (
                re.search(rf"TENURE_{name}=(\S+)", said)[1] for name in ("URL", "TOKEN")
            )
