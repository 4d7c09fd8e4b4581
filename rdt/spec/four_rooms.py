"""What a method may be told about Four Rooms' observations. All of it is off by default."""

from typing import Literal

from pydantic import Field

from rdt.spec.run import RunSpec


class FourRoomsSpec(RunSpec):
    align_view: bool = Field(
        False, description="Four Rooms: turn each view so that the agent faces north."
    )
    encoder: Literal["none", "mlp", "convolution"] = Field(
        "none",
        description="Four Rooms: what reads a view first. mlp: two ReLU layers, as in the thesis. "
        "convolution: small layers that treat all cells and directions alike.",
    )
    channels: int = Field(16, ge=1, le=256, description="Four Rooms: the convolution's width.")
    convolutions: int = Field(14, ge=1, le=64, description="Four Rooms: the convolution's layers.")
    tied: bool = Field(False, description="Four Rooms: those layers share their weights.")
    mirror: bool = Field(False, description="Four Rooms: also learn from mirror images.")
    reverse: bool = Field(
        False,
        description="Four Rooms: let hindsight and stitching retrace a logged step backwards.",
    )
    hindsight: bool = Field(
        False, description="Four Rooms: also take each cell that an episode reached as its goal."
    )
    stitch: bool = Field(
        False,
        description="Four Rooms: learn from the shortest paths through an episode's own "
        "transitions, in place of the episode.",
    )


FOUR_ROOMS_ONLY = FourRoomsSpec.model_fields.keys() - RunSpec.model_fields.keys()
