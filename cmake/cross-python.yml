# The Python that another platform's wheel is built against, and tested with.
name: sanderling-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
