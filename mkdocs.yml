site_name: coface
site_description: Fast topological deep learning, from files to predictions
strict: true
use_directory_urls: false # So that the site also opens from the disk.
exclude_docs: build/
hooks: [docs/build/pages.py]
extra_css: [style.css]
validation: { anchors: warn, omitted_files: warn, unrecognized_links: warn }

theme:
  name: material
  font: false
  features: [navigation.tabs, navigation.footer, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false } # A parameter may have a type alone.
            docstring_section_style: list
            extensions: [docs/build/formulas.py]
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - First hour:
      - A first model: start.md
      - Cells and liftings: cells.md
      - When cells help: when-cells-help.md
      - Coming from TopoBench: from/topobench.md
      - Coming from PyG: from/pyg.md
      - Coming from Chemprop: from/chemprop.md
  - Guides:
      - Your own data: data.md
      - Training and predicting: training.md
      - The default model: auto.md
      - Comparing, tuning, explaining: analysis.md
      - Molecules: molecules.md
      - Hypergraphs: hypergraphs.md
      - Flows and holes: flows.md
      - Large graphs: large.md
      - Noisy channels and one-bit features: wireless.md
      - Your own layer: extending.md
      - The challenge: challenge.md
      - GPUs and clusters: gpu.md
  - Reference:
      - Models: models.md
      - Liftings and operators: liftings.md
      - Python:
          - Training and predicting: api/training.md
          - Settings: api/settings.md
          - Data and complexes: api/data.md
          - Layers: api/layers.md
          - Operations: api/ops.md
      - Architecture: architecture.md
      - Kernels, formats and tests: internals.md
      - Contributing: contributing.md
      - Upgrading: changelog.md
  - Results:
      - Method and limits: benchmarks.md
      - Real data: results/accuracy.md
      - The challenge: results/challenge.md
      - Speed beside others: results/speed.md
      - Time and memory: results/costs.md
      - The papers' experiments: studies.md
