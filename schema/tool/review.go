package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// review reports on the change since base. Findings do not make it fail.
func (p project) review(ctx context.Context, base string) (string, error) {
	commit, err := p.forkPoint(ctx, base)
	if err != nil {
		return "", err
	}
	old, err := p.treeAt(ctx, commit)
	if err != nil {
		return "", err
	}
	found, err := p.check(ctx, commit)
	if err != nil {
		return "", err
	}
	var sections strings.Builder
	for _, f := range foldersOf(rolesIn(old, p.tree())...) {
		section, err := p.reviewFolder(ctx, f, old)
		if err != nil {
			found.fault(f.String(), "cannot be compared: %v", err)
		}
		sections.WriteString(section)
	}
	// Cautions about migrations that have landed are old news.
	found = slices.DeleteFunc(found, func(f finding) bool { return f.caution && exists(old, f.where) })

	report := fmt.Sprintf("## Schema changes since %.10s\n", commit)
	if sections.Len() == 0 {
		report += "\nNone.\n"
	}
	return report + sections.String() + found.markdown(), nil
}

func (p project) reviewFolder(ctx context.Context, f folder, old fs.FS) (string, error) {
	engine := p.engines.newest(f.dialect)
	before, beforeErr := engine.inspect(ctx, f, old)
	after, afterErr := engine.inspect(ctx, f, p.tree())
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return "", err
	}
	summary, err := atlasDiff(f.dialect, before.atlas, after.atlas)
	if err != nil {
		return "", err
	}
	var section strings.Builder
	if len(summary) > 0 {
		section.WriteString("\n- " + strings.Join(summary, "\n- ") + "\n")
	}
	if changes := diff(before.catalog, after.catalog); len(changes) > 0 {
		section.WriteString("\n" + fenced("diff", unified(changes)))
	}
	for _, name := range glob(p.tree(), f.String()+"/migrations/*.sql") {
		if exists(old, name) {
			continue
		}
		up, err := fs.ReadFile(p.tree(), name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&section, "\n<details><summary>%s</summary>\n\n%s\n</details>\n", path.Base(name), fenced("sql", string(up)))
	}
	if section.Len() == 0 {
		return "", nil
	}
	return fmt.Sprintf("\n### %s on %s\n%s", f.role, f.dialect, &section), nil
}

func exists(tree fs.FS, name string) bool {
	_, err := fs.Stat(tree, name)
	return err == nil
}

// fenced returns a code block that text cannot end.
func fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + strings.TrimSpace(text) + "\n" + fence + "\n"
}

func (all *findings) markdown() string {
	text := "\n### Lint\n\n"
	if len(*all) == 0 {
		return text + "No findings.\n"
	}
	for _, f := range *all {
		severity := "**Error**"
		if f.caution {
			severity = "Caution"
		}
		message, detail, _ := strings.Cut(f.message, "\n")
		text += fmt.Sprintf("- %s in `%s`: %s\n", severity, f.where, message)
		if detail != "" {
			for line := range strings.Lines(fenced("diff", detail)) {
				text += "  " + line
			}
		}
	}
	return text
}
