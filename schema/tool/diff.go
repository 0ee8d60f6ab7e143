package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

type partKind string

const (
	tablePart      partKind = "table"
	columnPart     partKind = "column"
	constraintPart partKind = "constraint"
	indexPart      partKind = "index"
	triggerPart    partKind = "trigger"
	routinePart    partKind = "routine"
)

// A part is one item of a catalog. Catalogs are compared rather than Atlas's
// inspections, which miss triggers, virtual tables and SQLite's collations.
type part struct {
	kind        partKind
	table, name string
	definition  string
	column      ports.Column
}

func partsOf(catalog ports.Catalog) (parts []part) {
	for _, t := range catalog.Tables {
		parts = append(parts, part{kind: tablePart, table: t.Name, definition: t.Options})
		for _, c := range t.Columns {
			parts = append(parts, part{columnPart, t.Name, c.Name, columnDefinition(c), c})
		}
		for _, constraint := range t.Constraints {
			parts = append(parts, part{kind: constraintPart, table: t.Name, name: constraint})
		}
		for _, index := range t.Indexes {
			parts = append(parts, part{kind: indexPart, table: t.Name, name: index.Name, definition: index.SQL})
		}
		for _, trigger := range t.Triggers {
			parts = append(parts, part{kind: triggerPart, table: t.Name, name: trigger.Name, definition: trigger.SQL})
		}
	}
	for _, routine := range catalog.Routines {
		parts = append(parts, part{kind: routinePart, name: routine.Name, definition: routine.SQL})
	}
	return parts
}

// columnDefinition is valid SQL for every column that a migration may add.
func columnDefinition(c ports.Column) string {
	definition := c.Type
	if c.Collation != "" {
		definition += ` COLLATE "` + c.Collation + `"`
	}
	if c.NotNull {
		definition += " NOT NULL"
	}
	if c.Default != "" {
		definition += " DEFAULT " + c.Default
	}
	if c.Generated != "" {
		definition += " GENERATED " + c.Generated
	}
	return definition
}

// String names the part.
func (p part) String() string {
	if p.kind == constraintPart {
		return fmt.Sprintf("constraint %s on %s", p.name, p.table)
	}
	return string(p.kind) + " " + strings.Trim(p.table+"."+p.name, ".")
}

func (p part) described() string {
	return strings.TrimSuffix(p.String()+": "+strings.Join(strings.Fields(p.definition), " "), ": ")
}

// A change has no from when it adds a part, and no to when it drops one.
type change struct {
	from, to *part
	// withTable is set when the part comes or goes with its whole table.
	withTable bool
}

// diff ignores the order of columns, since ADD COLUMN cannot choose it.
func diff(from, to ports.Catalog) (changes []change) {
	before, after := partsOf(from), partsOf(to)
	find := func(parts []part, like part) *part {
		if i := slices.IndexFunc(parts, func(p part) bool { return p.String() == like.String() }); i >= 0 {
			return &parts[i]
		}
		return nil
	}
	lacksTable := func(parts []part, p part) bool {
		return p.kind != tablePart && p.kind != routinePart && find(parts, part{kind: tablePart, table: p.table}) == nil
	}
	for _, old := range before {
		if now := find(after, old); now == nil || now.definition != old.definition {
			changes = append(changes, change{&old, now, lacksTable(after, old)})
		}
	}
	for _, now := range after {
		if find(before, now) == nil {
			changes = append(changes, change{nil, &now, lacksTable(before, now)})
		}
	}
	return changes
}

// unified prints changes as lines that begin with - and +.
func unified(changes []change) string {
	var lines []string
	for _, c := range changes {
		if c.from != nil {
			lines = append(lines, "- "+c.from.described())
		}
		if c.to != nil {
			lines = append(lines, "+ "+c.to.described())
		}
	}
	return strings.Join(lines, "\n")
}
