"""A network intrusion detector that turns traffic into a short list of incidents."""
