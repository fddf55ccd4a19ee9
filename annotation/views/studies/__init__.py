"""The pages of study participants, and the pages on which leads manage studies and consent."""
