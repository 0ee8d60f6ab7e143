version: "2"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tarnmem/tarn]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - gomoddirectives
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    # The import table. The longest matching prefix decides.
    depguard:
      rules:
        ports:
          files: ["${config-path}/ports/**"]
          list-mode: strict
          allow: [$gostd, github.com/tarnmem/tarn/ports]
        domain:
          files: ["${config-path}/domain/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/tarnmem/tarn/ports
            - github.com/tarnmem/tarn/domain/
            # Pure libraries: no files, network or clock.
            - github.com/blevesearch/snowballstem
            - github.com/bmatcuk/doublestar/v4$
            - github.com/hashicorp/golang-lru/v2$
            - github.com/hbollon/go-edlib$
            - github.com/tidwall/gjson$
            - github.com/yuin/goldmark/
            - go.yaml.in/yaml/v3$
            - golang.org/x/crypto/
            - golang.org/x/sync/
            - golang.org/x/text/
            - golang.org/x/time/rate
            - net/netip
            - net/url
          deny:
            - {pkg: database/sql, desc: "SQL belongs in a storage driver"}
            - {pkg: io/ioutil, desc: "files belong in an adapter"}
            - {pkg: net, desc: "the network belongs in an adapter"}
            - {pkg: os, desc: "files, processes and the environment belong in an adapter"}
            - {pkg: syscall, desc: "system calls belong in an adapter"}
        adapters:
          files: ["${config-path}/adapters/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tarnmem/tarn/ports
            - github.com/tarnmem/tarn/domain/
            # Left to the three rules below.
            - github.com/tarnmem/tarn/adapters/postgres/
            - github.com/tarnmem/tarn/adapters/sqlite/
          deny:
            - {pkg: github.com/tarnmem/tarn/, desc: "an adapter imports only ports and domain, never another adapter"}
        adapters-but-drivers:
          files: ["${config-path}/adapters/**", "!${config-path}/adapters/postgres/**", "!${config-path}/adapters/sqlite/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/tarnmem/tarn/adapters/, desc: "an adapter never imports another"}
        postgres-driver:
          files: ["${config-path}/adapters/postgres/**", "!$test"]
          list-mode: lax
          allow: [github.com/tarnmem/tarn/ports, github.com/tarnmem/tarn/adapters/postgres/]
          deny:
            - {pkg: github.com/tarnmem/tarn/, desc: "a storage driver imports only ports"}
        sqlite-driver:
          files: ["${config-path}/adapters/sqlite/**", "!$test"]
          list-mode: lax
          allow: [github.com/tarnmem/tarn/ports, github.com/tarnmem/tarn/adapters/sqlite/]
          deny:
            - {pkg: github.com/tarnmem/tarn/, desc: "a storage driver imports only ports"}
        fx:
          files: ["!${config-path}/app/**"]
          list-mode: lax
          deny:
            - {pkg: go.uber.org/dig, desc: "only app wires the program"}
            - {pkg: go.uber.org/fx, desc: "only app wires the program"}
        binary:
          files: ["!${config-path}/schema/tool/**", "!${config-path}/test/**", "!$test"]
          list-mode: lax
          allow: [ariga.io/atlas/sql/migrate]
          deny:
            - {pkg: ariga.io/atlas, desc: "Atlas's dialects slow every start; keep them in schema/tool"}
            - {pkg: github.com/nats-io/, desc: "NATS is only a benchmark's peer"}
            - {pkg: github.com/tarnmem/tarn/test/, desc: "test code stays out of the binary"}
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer)$
          msg: rules take their time from ports.Clock
        - pattern: ^rate\.Limiter\.(Allow|Reserve|Tokens|Wait|WaitN|SetLimit|SetBurst)$
          msg: this reads the wall clock; use the method that takes the time
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - {name: file-length-limit, arguments: [{max: 500}]}

  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: ^domain/}
      - {linters: [forbidigo], path: _test\.go$}
