"""Creating rounds, and managing their samples, participants and slots."""
