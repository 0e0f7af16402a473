# What bin/release builds. That script makes the files in .build/extras.
version: 2
project_name: ferro
dist: .build/release

snapshot:
  version_template: "{{ .Env.FERRO_VERSION }}"

builds:
  - main: ./cmd/ferro
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    # The tags drop gRPC's request tracing and the parser's man pages, which Ferro does not use, and which slow every start.
    tags: [grpcnotrace, urfave_cli_no_docs]
    flags: [-trimpath]
    ldflags: [-s -w]

archives:
  - wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - docs/*
      - protocol/SPEC.md
      - protocol/ferro.proto
      - conf/*.template
      - examples/*.py
      - { src: .build/extras/NOTICES, strip_parent: true }
      - { src: .build/extras/completions/*, dst: completions, strip_parent: true }

nfpms:
  - formats: [deb]
    maintainer: The Ferro authors <ferro@example.invalid>
    description: |-
      Launcher and cluster manager for Apache Spark
      Ferro replaces spark-submit and the standalone master and worker. It runs
      unmodified Spark jobs, Go programs and plain commands.
    license: Apache-2.0
    section: admin
    dependencies: [adduser]
    recommends: [java17-runtime-headless, python3, python3-pip]
    scripts:
      postinstall: conf/deb/postinst.sh
      preremove: conf/deb/prerm.sh
      postremove: conf/deb/postrm.sh
    contents:
      - { src: conf/deb/*.service, dst: /usr/lib/systemd/system/ }
      - { src: conf/deb/ferro.toml, dst: /etc/ferro/ferro.toml, type: config }
      - { src: conf/deb/default, dst: /etc/default/ferro, type: config }
      - { src: .build/extras/completions/ferro.bash, dst: /usr/share/bash-completion/completions/ferro }
      - { src: .build/extras/completions/ferro.zsh, dst: /usr/share/zsh/vendor-completions/_ferro }
      - { src: .build/extras/completions/ferro.fish, dst: /usr/share/fish/vendor_completions.d/ferro.fish }
      - { src: .build/extras/NOTICES, dst: /usr/share/doc/ferro/NOTICES }
      - { src: LICENSE, dst: /usr/share/doc/ferro/copyright }
      - { src: README.md, dst: /usr/share/doc/ferro/README.md }
      - { src: docs/*, dst: /usr/share/doc/ferro/docs/ }
      - { src: protocol/SPEC.md, dst: /usr/share/doc/ferro/protocol/SPEC.md }
      - { src: protocol/ferro.proto, dst: /usr/share/doc/ferro/protocol/ferro.proto }
      - { src: conf/*.template, dst: /usr/share/doc/ferro/conf/ }
      - { src: examples/*.py, dst: /usr/share/doc/ferro/examples/ }

checksum:
  name_template: SHA256SUMS

changelog:
  disable: true

release:
  disable: true
