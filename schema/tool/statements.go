package main

import (
	"regexp"
	"strings"

	"ariga.io/atlas/sql/migrate"
	"ariga.io/atlas/sql/postgres"
	"ariga.io/atlas/sql/sqlite"

	"github.com/tarnmem/tarn/ports"
)

// statementsOf splits a script, and leaves the bodies of triggers and functions
// whole.
func statementsOf(dialect ports.Dialect, script string) ([]*migrate.Stmt, error) {
	if dialect == ports.SQLite {
		return new(sqlite.Driver).ScanStmts(script)
	}
	return new(postgres.Driver).ScanStmts(script)
}

var textOrComment = regexp.MustCompile(`(?s)'(?:[^']|'')*'|--[^\n]*|/\*.*?\*/`)

// bare returns a statement's words, without its strings and comments.
func bare(statement string) string {
	return strings.Join(strings.Fields(textOrComment.ReplaceAllString(statement, " ")), " ")
}

// An object is what one CREATE statement makes.
type object struct {
	kind, name string
	table      string // of an index or a trigger
}

var (
	createHead = regexp.MustCompile(`(?i)^CREATE (?:OR REPLACE |UNIQUE |VIRTUAL |UNLOGGED |CONSTRAINT )*` +
		`(TABLE|INDEX|TRIGGER|VIEW|FUNCTION|PROCEDURE|SEQUENCE|TYPE) (?:IF NOT EXISTS )?([\w"]+)`)
	onTable = regexp.MustCompile(`(?i) ON ([\w"]+)`)
)

func createdBy(statement string) (object, bool) {
	statement = bare(statement)
	head := createHead.FindStringSubmatch(statement)
	if head == nil {
		return object{}, false
	}
	created := object{kind: strings.ToUpper(head[1]), name: head[2]}
	if on := onTable.FindStringSubmatch(statement); on != nil && (created.kind == "INDEX" || created.kind == "TRIGGER") {
		created.table = on[1]
	}
	return created, true
}

// key is the same for every spelling of the object's name.
func (o object) key() string {
	return strings.ToLower(strings.ReplaceAll(o.kind+" "+o.table+"."+o.name, `"`, ""))
}

func (o object) drop(dialect ports.Dialect) string {
	if o.kind == "TRIGGER" && dialect == ports.Postgres {
		return "DROP TRIGGER " + o.name + " ON " + o.table + ";"
	}
	return "DROP " + o.kind + " " + o.name + ";"
}
