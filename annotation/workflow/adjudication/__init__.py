"""Outcomes, resolutions and referrals."""
