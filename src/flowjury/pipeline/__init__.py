"""The road that traffic takes: from batches of flows to findings, flow tables or packets."""
