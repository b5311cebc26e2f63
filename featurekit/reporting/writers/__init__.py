"""Write a report as HTML, as a Word file, and as separate files for a paper."""
