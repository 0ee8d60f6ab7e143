# The .deb and .rpm packages. packaging/build sets the variables.
name: tarn
version: ${VERSION}
arch: ${ARCH}
section: devel
maintainer: The tarn authors <tarnmem@users.noreply.github.com>
homepage: https://github.com/tarnmem/tarn
description: |-
  Durable, private, shared memory for coding agents
  tarn keeps what Claude Code and Codex work out, and shares it with a team
  through a relay that sees only ciphertext. The package holds the command and
  a service for the relay, which it does not start.
recommends: [ca-certificates, git]
overrides:
  deb:
    depends: [passwd, util-linux]
  rpm:
    depends: [shadow-utils, util-linux]
scripts:
  preinstall: packaging/linux/preinstall
  postinstall: packaging/linux/reload
  preremove: packaging/linux/preremove
  postremove: packaging/linux/reload
umask: 0o022
contents:
  - {src: "${STAGED}/tarn", dst: /usr/bin/tarn, expand: true, file_info: {mode: 0o755}}
  - {src: packaging/linux/tarn-relay, dst: /usr/bin/tarn-relay, file_info: {mode: 0o755}}
  - {src: packaging/linux/tarn-relay.service, dst: /usr/lib/systemd/system/tarn-relay.service}

  # The relay reads its settings, which may hold passwords, and cannot change them.
  - {dst: /etc/tarn, type: dir, file_info: {mode: 0o750, group: tarn}}
  - {src: packaging/linux/config.json, dst: /etc/tarn/config.json, type: config|noreplace, file_info: {mode: 0o640, group: tarn}}
  - {dst: /var/lib/tarn, type: dir, file_info: {mode: 0o700, owner: tarn, group: tarn}}
  - {src: /etc/tarn/config.json, dst: /var/lib/tarn/config.json, type: symlink}
  - {dst: /var/backups/tarn, type: dir, file_info: {mode: 0o700, owner: tarn, group: tarn}}

  - {src: adapters/cli/completion/tarn.bash, dst: /usr/share/bash-completion/completions/tarn}
  - {src: adapters/cli/completion/tarn.fish, dst: /usr/share/fish/vendor_completions.d/tarn.fish}
  - {src: adapters/cli/completion/tarn.zsh, dst: /usr/share/zsh/vendor-completions/_tarn, packager: deb}
  - {src: adapters/cli/completion/tarn.zsh, dst: /usr/share/zsh/site-functions/_tarn, packager: rpm}

  - {src: packaging/prometheus, dst: /usr/share/tarn/prometheus, type: tree}
  - {src: "${STAGED}/[A-Z]*", dst: /usr/share/doc/tarn/, expand: true}
  - {src: docs, dst: /usr/share/doc/tarn/docs, type: tree}
