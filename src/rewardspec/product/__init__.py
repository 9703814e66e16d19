"""An environment together with machines: what a step pays, and what fast loops need."""
