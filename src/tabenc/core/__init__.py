"""What every other package uses: errors, atomic files, tables, and pretrained files."""
