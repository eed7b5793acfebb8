"""The time, as schedules see it. Tests put another clock here."""

from nbrail.model.base import now

__all__ = ["now"]
