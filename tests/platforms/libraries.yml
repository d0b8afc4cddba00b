# What the command needs, for whichever platform CONDA_SUBDIR names.
name: sanderling-libraries
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cli11
  - miniz
  - nlohmann_json
