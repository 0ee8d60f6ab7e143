// For looking at a role's migrations with the Atlas CLI:
//
//   atlas migrate validate --env postgres --var role=pool
//   atlas migrate lint --env postgres --var role=pool --latest 1
//
// Write migrations with `go run ./schema/tool new NAME` instead of `atlas
// migrate diff`: the CLI skips triggers, cannot load the local role's FTS5
// table, and rebuilds SQLite tables in a way that deletes rows.

variable "role" {
  type        = string
  description = "local, control, pool or replay"
}

env "sqlite" {
  src = [for file in fileset("schema/sqlite/${var.role}/*.sql") : "file://${file}"]
  dev = "sqlite://dev?mode=memory"
  migration {
    dir = "file://schema/sqlite/${var.role}/migrations"
  }
}

env "postgres" {
  src = [for file in fileset("schema/postgres/${var.role}/*.sql") : "file://${file}"]
  // An empty database that Atlas may wipe, with search_path=public in its URL.
  dev = getenv("TARN_DEV_POSTGRES_URL")
  migration {
    dir = "file://schema/postgres/${var.role}/migrations"
  }
}
