"""File formats. `text` and `xlsx` split a file into cells; the other modules serve both."""
