from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenure.service.leader import Leader


class Warden:
    def __init__(self, leader: "Leader") -> None:
        self._leader = leader
