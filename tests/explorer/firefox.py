"""The system's Firefox, which Playwright drives over WebDriver BiDi.

Playwright 1.66 expects two things that Firefox 157 lacks: a command to emulate the theme, and an id for each
download. So it launches this file, which starts Firefox, relays their messages, and fills in those two.
"""

import asyncio
import json
import os
import re
import shlex
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright
from tornado import httpserver, netutil, web, websocket

MISSING = "needs Firefox on PATH, or its path in QA_FIREFOX"
LACKING = "emulation.setMediaFeaturesOverride"
LISTENING = "WebDriver BiDi listening on "
LARGEST_MESSAGE = 2**28


def executable():
    names = [os.environ.get("QA_FIREFOX"), "firefox", "firefox-esr"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextmanager
def firefox():
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        launcher = Path(folder, "firefox")
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, __file__, executable()])} "$@"\n')
        launcher.chmod(0o700)
        with playwright.firefox.launch(channel="moz-firefox", executable_path=launcher) as browser:
            yield browser


class Relay(websocket.WebSocketHandler):
    async def open(self):
        self.firefox = await websocket.websocket_connect(
            self.settings["firefox"], on_message_callback=self.on_reply, max_message_size=LARGEST_MESSAGE
        )

    def on_reply(self, message):
        if message is None:
            self.close()
            return
        if (reply := json.loads(message)).get("method", "").startswith("browsingContext.download"):
            reply["params"].setdefault("download", reply["params"]["url"])
        self.write_message(reply)

    def on_message(self, message):
        if (command := json.loads(message))["method"] == LACKING:
            self.write_message({"type": "success", "id": command["id"], "result": {}})
        else:
            self.firefox.write_message(message)


async def relay(*command):
    process = await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.PIPE)
    async for line in process.stderr:
        text = line.decode(errors="replace")
        if found := re.match(f"{LISTENING}(.*)", text):
            sockets = netutil.bind_sockets(0, "127.0.0.1")
            application = web.Application([("/session", Relay)], firefox=f"{found[1]}/session")
            httpserver.HTTPServer(application).add_sockets(sockets)
            text = f"{LISTENING}ws://127.0.0.1:{sockets[0].getsockname()[1]}\n"
        print(text, end="", file=sys.stderr, flush=True)


if __name__ == "__main__":
    asyncio.run(relay(*sys.argv[1:]))
