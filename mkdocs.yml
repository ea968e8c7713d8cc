site_name: fastlogit
site_dir: build/site
use_directory_urls: false # so that the pages also open as files
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site
nav:
  - index.md
  - guide.md
  - inference.md
  - designs.md
  - error-rates.md
  - serving.md
  - large-data.md
  - migrating.md
  - api.md
  - performance.md
  - architecture.md
  - contributing.md
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            heading_level: 3
            inherited_members: true
            filters: ["!^_"]
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
