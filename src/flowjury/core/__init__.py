"""What every package may use: tables, streams, outputs, settings files and wording."""
