package sqlite

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tarnmem/tarn/ports"
)

func (s schemaStore) Catalog(ctx context.Context) (catalog ports.Catalog, err error) {
	err = s.inspect(ctx, func(c *conn) error {
		var described []byte
		if err := c.QueryRowContext(ctx, catalogRead).Scan(&described); err != nil {
			return err
		}
		return json.Unmarshal(described, &catalog)
	})
	for i := range catalog.Tables {
		completeTable(&catalog.Tables[i])
	}
	return catalog, err
}

// completeTable takes from the table's statement, which arrives in Options,
// what SQLite keeps only as text, and normalizes the other statements.
func completeTable(table *ports.Table) {
	for _, definitions := range [][]ports.Definition{table.Indexes, table.Triggers} {
		for i := range definitions {
			definitions[i].SQL = tokenize(definitions[i].SQL).String()
		}
	}
	statement := tokenize(table.Options)
	if table.Kind != ports.PlainTable {
		table.Options = statement.String()
		return
	}
	body, options := statement.parenthesis()
	table.Options = options.String()
	// Columns come first, and in order; the table's constraints follow.
	for i, part := range body.split() {
		column := &ports.Column{}
		if i < len(table.Columns) {
			column = &table.Columns[i]
		}
		for len(part) > 0 {
			var inside tokens
			switch word := part[0]; {
			case word == "(":
				_, part = part.parenthesis()
			case word == "check":
				inside, part = part.parenthesis()
				table.Constraints = append(table.Constraints, "CHECK ("+inside.String()+")")
			case word == "as":
				inside, part = part.parenthesis()
				column.Generated = inside.String()
			case word == "autoincrement":
				column.Generated, part = word, part[1:]
			case word == "collate" && len(part) > 1:
				column.Collation, part = part[1], part[2:]
			default:
				part = part[1:]
			}
		}
	}
	slices.Sort(table.Constraints)
}

// tokens are a statement without its comments, spacing, capitals and needless
// quotes, all of which ALTER TABLE and authors vary freely.
type tokens []string

var (
	sqlToken = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|[xX]?'(?:[^']|'')*'|"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" + `|\[[^\]]*\]|[\w\pL]+|[<>=!|]+|\S`)
	})
	quotedWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^[\"`\\[](\\w+)[\"`\\]]$") })
)

func tokenize(statement string) (words tokens) {
	for _, word := range sqlToken().FindAllString(statement, -1) {
		switch {
		case strings.HasPrefix(word, "--"), strings.HasPrefix(word, "/*"):
		case word[0] == '\'':
			words = append(words, word)
		default:
			words = append(words, strings.ToLower(quotedWord().ReplaceAllString(word, "$1")))
		}
	}
	return words
}

func (t tokens) String() string {
	var text strings.Builder
	for i, word := range t {
		if i > 0 && t[i-1] != "(" && t[i-1] != "." && !slices.Contains([]string{")", ",", ";", "."}, word) {
			text.WriteByte(' ')
		}
		text.WriteString(word)
	}
	return text.String()
}

var nesting = map[string]int{"(": 1, ")": -1}

// parenthesis returns what the first parenthesis holds, and what follows it.
func (t tokens) parenthesis() (inside, after tokens) {
	open := slices.Index(t, "(")
	for i, depth := open, 0; open >= 0 && i < len(t); i++ {
		if depth += nesting[t[i]]; depth == 0 {
			return t[open+1 : i], t[i+1:]
		}
	}
	return nil, nil
}

// split cuts at the commas outside parentheses.
func (t tokens) split() (parts []tokens) {
	start, depth := 0, 0
	for i, word := range t {
		if depth += nesting[word]; depth == 0 && word == "," {
			parts, start = append(parts, t[start:i]), i+1
		}
	}
	return append(parts, t[start:])
}
