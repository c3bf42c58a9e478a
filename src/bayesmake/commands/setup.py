"""`bayesmake setup` downloads and installs the whole toolchain."""

from bayesmake.base.paths import user_cache
from bayesmake.pipeline.setup import install, prepare_compiler
from bayesmake.toolchain.bundles import OLD_STANC


def main() -> None:
    prepare_compiler()
    install(OLD_STANC)
    print(f"The toolchain is ready in {user_cache()}")
