site_name: edgecaps
site_dir: build/site
strict: true
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another host
validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}  # a line may explain several
nav:
  - index.md
  - In a vehicle: [run.md, fleet.md, limit.md, countries.md, bus.md, jetson.md, regulation.md]
  - Models: [import.md, export.md, training.md, evaluate.md, data.md]
  - Figures: [models.md, performance.md, paper.md, hardware.md]
  - Reference: [run-reference.md, api.md, troubleshooting.md, development.md]
