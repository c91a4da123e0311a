"""What is made from a result: profiles, contours, plots and reports."""
