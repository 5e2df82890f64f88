"""Limiting a learner or a measure to the sites that a QCNN sees, for a fair comparison."""

import pydantic

from phaserec.circuits.layouts import central_sites, pooling_layout
from phaserec.core.errors import InputError
from phaserec.core.settings import Settings


class Window(Settings):
    """The sites of a QCNN of this `depth`, or the central `window` sites, or else all."""

    depth: int | None = pydantic.Field(None, ge=1)
    window: int | None = pydantic.Field(None, ge=1)

    def seen(self, sites: int, classes: int) -> range:
        if self.depth and self.window:
            raise InputError("give depth or window, not both")
        if self.depth:
            return pooling_layout(sites, self.depth, classes).seen()
        return central_sites(self.window or sites, sites)
