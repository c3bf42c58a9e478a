"""`bayesmake setup` downloads and installs the whole toolchain."""

from bayesmake.base.paths import user_cache
from bayesmake.pipeline.setup import install_everything


def main() -> None:
    install_everything()
    print(f"The toolchain is ready in {user_cache()}")
