# In this folder: conda env create -f environment.yml && conda activate rlbook && rlbook lab
name: rlbook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[lab]
