"""Gets the toolchain ready, saying what it does."""

from bayesmake.base.errors import UserError
from bayesmake.base.paths import user_cache
from bayesmake.pipeline.terminal import say
from bayesmake.toolchain import bundles
from bayesmake.toolchain.compiler import compiler


def install(bundle: bundles.Bundle) -> None:
    if not bundle.is_installed:
        say(f"Installing {bundle.name} from conda-forge into {user_cache()} (once)")
        bundle.install()


def prepare_compiler() -> None:
    install(bundles.needed_bundle())
    if not (chosen := compiler()).is_prepared():
        say("Precompiling Stan's headers (once)")
        chosen.prepare()


def require_installed() -> None:
    """Compute nodes may have no network, and a login node is no place to start downloading unasked."""
    if not (bundles.needed_bundle().is_installed and compiler().is_prepared()):
        raise UserError(
            f"The toolchain is not in {user_cache()}, and nothing was submitted. Run `bayesmake setup` here first, "
            "with BAYESMAKE_CACHE on storage that the compute nodes can read."
        )
