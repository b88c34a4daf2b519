from pathlib import Path

from setuptools import find_packages, setup

FOLDERS = ".", "wrappers", "agents", "bridges", "benchmarks", "cli"
packages = {
    name: Path(folder, name).as_posix()
    for folder in FOLDERS
    for name in find_packages(folder, include=["sim2real_*"])
}
setup(packages=list(packages), package_dir={k: v for k, v in packages.items() if "." not in k})
