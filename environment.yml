# dicomnode with all four published methods: detectron2 is packaged only on conda-forge.
#   micromamba create -y -f environment.yml && micromamba activate dicomnode
name: dicomnode
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13  # the latest that detectron2 is built for
  - detectron2=0.6=cpu*
  - pip
  - pip:
      - --editable=.[published,train]
