"""Project archives, which move one project to another installation or database."""
