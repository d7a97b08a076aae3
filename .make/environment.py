"""Build the environment that an environment.yml describes, without conda: environment.py FILE FOLDER."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import rattler
import yaml


async def build(file: Path, folder: Path) -> None:
    described = yaml.safe_load(file.read_bytes())
    channels = [channel for channel in described["channels"] if channel != "nodefaults"]
    *packages, for_pip = described["dependencies"]
    if not (folder / "conda-meta").is_dir():  # another kind of environment can't be updated
        shutil.rmtree(folder, ignore_errors=True)

    print(f"Installing {', '.join(packages)} from {', '.join(channels)} in {folder.name}", flush=True)
    records = await rattler.solve(channels, packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder)

    print("Installing the libraries. This takes a few minutes, once.", flush=True)
    arguments = [word for line in for_pip["pip"] for word in line.split()]
    pip = [str(folder / "bin" / "python"), "-I", "-m", "pip", "install", "--no-compile", *arguments]
    if subprocess.run([*pip, "--no-warn-script-location"], cwd=file.parent).returncode:
        sys.exit("pip failed, for the reason above. Run the same command to try again.")


if __name__ == "__main__":
    asyncio.run(build(*(Path(name).absolute() for name in sys.argv[1:])))
