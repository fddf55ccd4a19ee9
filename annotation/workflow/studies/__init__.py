"""Study links, consent, and the people who label without an account."""
