package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// A finding is a fault, or a caution that only a reviewer sees.
type finding struct {
	where, message string
	caution        bool
}

type findings []finding

func (all *findings) add(f finding) {
	// Each version of PostgreSQL finds the same again.
	if !slices.Contains(*all, f) {
		*all = append(*all, f)
	}
}

func (all *findings) fault(where, format string, args ...any) {
	all.add(finding{where: where, message: fmt.Sprintf(format, args...)})
}

func (all *findings) caution(where, format string, args ...any) {
	all.add(finding{where, fmt.Sprintf(format, args...), true})
}

func (all *findings) err() (err error) {
	for _, f := range *all {
		if !f.caution {
			err = errors.Join(err, fmt.Errorf("%s: %s", f.where, strings.ReplaceAll(f.message, "\n", "\n    ")))
		}
	}
	return err
}

// lintChanges allows only what leaves the previous binary working.
func (all *findings) lintChanges(where string, changes []change) {
	for _, c := range changes {
		switch {
		case c.to == nil && !c.withTable:
			all.fault(where, "drops or renames %s, which the previous binary uses; leave it, and add the new one beside it", c.from)
		case c.to == nil:
		case c.from != nil:
			all.fault(where, "changes %s, which the previous binary relies on; add a new one beside it\n%s", c.from, unified([]change{c}))
		case !c.withTable:
			all.lintAddition(where, *c.to)
		case c.to.kind == constraintPart:
			all.lintReference(where, *c.to, changes)
		}
	}
}

var constant = regexp.MustCompile(`(?i)^(-?[\d.]+|x?'([^']|'')*'|true|false|null)(::[\w ]+)?$`)

// lintAddition judges a new part that does not come with a new table.
func (all *findings) lintAddition(where string, added part) {
	switch column := added.column; {
	case column.Generated != "", column.Default != "" && !constant.MatchString(column.Default):
		all.fault(where, "adds %s with a computed value, which SQLite refuses once there are rows and PostgreSQL may rewrite the table for; give it a constant default", added)
	case column.NotNull && (column.Default == "" || strings.EqualFold(column.Default, "null")):
		all.fault(where, "adds required %s without a default, so the previous binary cannot insert", added)
	case added.kind == constraintPart:
		all.fault(where, "adds %s, an existing table, whose rows or previous binary may break it", added)
	case added.kind == indexPart && strings.HasPrefix(strings.ToUpper(added.definition), "CREATE UNIQUE"):
		all.fault(where, "adds unique %s to an existing table, whose rows or previous binary may break it", added)
	case added.kind == indexPart:
		all.caution(where, "writes to %s wait while %s is built", added.table, added)
	case added.kind == triggerPart:
		all.caution(where, "%s also fires for the previous binary's writes", added)
	}
}

var referencedTable = regexp.MustCompile(`REFERENCES "?(\w+)`)

func (all *findings) lintReference(where string, constraint part, changes []change) {
	match := referencedTable.FindStringSubmatch(constraint.name)
	if match == nil || strings.Contains(constraint.name, "ON DELETE CASCADE") || strings.Contains(constraint.name, "ON DELETE SET") {
		return
	}
	if !slices.ContainsFunc(changes, func(c change) bool { return c.withTable && c.to != nil && c.to.table == match[1] }) {
		all.caution(where, "%s can stop the previous binary's deletes from %s", constraint, match[1])
	}
}

var (
	additiveStatement = regexp.MustCompile(`(?i)^(CREATE|ALTER TABLE|INSERT INTO|UPDATE|COMMENT|ANALYZE)\b`)
	removingAlter     = regexp.MustCompile(`(?i)^ALTER\b.*\b(DROP|RENAME)\b`)
)

// lintStatements finds what leaves no trace in a catalog, like SQLite's table
// rebuild, which deletes the rows that cascade from the table.
func (all *findings) lintStatements(where string, dialect ports.Dialect, script string) {
	statements, err := statementsOf(dialect, script)
	if err != nil {
		all.fault(where, "cannot be split into statements: %v", err)
	}
	for _, statement := range statements {
		if words := bare(statement.Text); !additiveStatement.MatchString(words) || removingAlter.MatchString(words) {
			all.fault(where, "has a statement that is not additive: %.80s", words)
		}
	}
}
