# What the jobs import, for `--sdm conda`. They get stainshift's own code from the launch.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - defusedxml==0.7.1
      - huggingface-hub==2.8.0
      - imagecodecs==2026.3.6
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - numpy==2.4.6
      - openslide-bin==4.0.1.2
      - openslide-python==1.4.7
      - pandas==3.1.2
      - pillow==13.0.0
      - pydantic==2.14.4
      - pydicom==3.0.2
      - pyvips[binary]==3.2.0
      - rich==15.0.0
      - safetensors==0.8.0
      - scikit-image==0.26.0
      - scipy==1.17.1
      - shapely==2.2.0
      - simplejpeg==1.9.0
      - tifffile==2026.3.3
      - transformers==5.27.1
      - torch==2.13.0
