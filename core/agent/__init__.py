"""An AI agent's transcript, checked against a COLLAPSE.md policy.

"The specification" is COLLAPSE.md's full reference, and names in capitals are its sections. "The
labelled runs" are the model-labelled public runs of docs/measurements.md. Turns count from 0.
"""
