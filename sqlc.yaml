version: "2"
sql:
  - engine: postgresql
    schema: schema/postgres/control
    queries: sql/postgres/control
    gen:
      go: &postgres
        out: adapters/postgres/controldb
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        omit_sqlc_version: true
  - engine: postgresql
    schema: schema/postgres/pool
    queries: sql/postgres/pool
    gen:
      go:
        <<: *postgres
        out: adapters/postgres/pooldb
        emit_exported_queries: true
  - engine: postgresql
    schema: schema/postgres/replay
    queries: sql/postgres/replay
    gen:
      go:
        <<: *postgres
        out: adapters/postgres/replaydb
        emit_exported_queries: true
  - engine: postgresql
    schema: schema/postgres/local
    queries: sql/postgres/local
    gen:
      go:
        <<: *postgres
        out: adapters/postgres/localdb
  - engine: sqlite
    schema: schema/sqlite/control
    queries: sql/sqlite/control
    gen:
      go: &sqlite
        out: adapters/sqlite/controldb
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        omit_sqlc_version: true
  - engine: sqlite
    schema: schema/sqlite/pool
    queries: sql/sqlite/pool
    gen:
      go:
        <<: *sqlite
        out: adapters/sqlite/pooldb
  - engine: sqlite
    schema: schema/sqlite/replay
    queries: sql/sqlite/replay
    gen:
      go:
        <<: *sqlite
        out: adapters/sqlite/replaydb
  - engine: sqlite
    schema: schema/sqlite/local
    queries: sql/sqlite/local
    gen:
      go:
        <<: *sqlite
        out: adapters/sqlite/localdb
