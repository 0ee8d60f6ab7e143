package main

import (
	"archive/zip"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
)

const migrationFiles = "schema/*/*/migrations/*.sql"

func (p project) git(ctx context.Context, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir, command.Stderr = p.root, &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(stdout), nil
}

// forkPoint returns the last commit that base and the checkout share.
func (p project) forkPoint(ctx context.Context, base string) (string, error) {
	commit, err := p.git(ctx, "merge-base", "--end-of-options", base, "HEAD")
	return strings.TrimSpace(commit), err
}

// treeAt returns a commit's schema folder.
func (p project) treeAt(ctx context.Context, commit string) (fs.FS, error) {
	archive, err := p.git(ctx, "archive", "--format=zip", commit, "schema")
	if err != nil {
		return nil, err
	}
	return zip.NewReader(strings.NewReader(archive), int64(len(archive)))
}

// landedIn maps each migration that base has to the commit that holds its text.
func (p project) landedIn(ctx context.Context, base string) (map[string]string, error) {
	commit, err := p.forkPoint(ctx, base)
	if err != nil {
		return nil, err
	}
	tree, err := p.treeAt(ctx, commit)
	if err != nil {
		return nil, err
	}
	landed := map[string]string{}
	for _, name := range glob(tree, migrationFiles) {
		landed[name] = commit
	}
	return landed, nil
}

// landedInHistory needs no other branch: a migration lands with the commit that
// brings it to this one, and a baseline with the first migration after it.
func (p project) landedInHistory(ctx context.Context) (map[string]string, error) {
	if shallow, _ := p.git(ctx, "rev-parse", "--is-shallow-repository"); strings.HasPrefix(shallow, "true") {
		fmt.Fprintln(os.Stderr, "this clone is shallow, so older edits of migrations go unseen; run `git fetch --unshallow`")
	}
	log, err := p.git(ctx, "log", "--first-parent", "--reverse", "--no-renames", "--diff-filter=A", "--name-only", "--format=%H", "--", migrationFiles)
	if err != nil {
		return nil, err
	}
	landed := map[string]string{}
	var commit string
	for line := range strings.FieldsSeq(log) {
		dir, file := path.Split(line)
		switch {
		case dir == "":
			commit = line
		case file != baselineFile:
			for _, name := range []string{line, dir + baselineFile} {
				if landed[name] == "" {
					landed[name] = commit
				}
			}
		}
	}
	return landed, nil
}

const baselineFile = "0001_baseline.sql"

func (p project) checkLanded(ctx context.Context, base string, found *findings) (err error) {
	var landed map[string]string
	if base == "" {
		landed, err = p.landedInHistory(ctx)
	} else {
		landed, err = p.landedIn(ctx, base)
	}
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(landed)) {
		original, err := p.git(ctx, "cat-file", "blob", landed[name]+":"+name)
		if err != nil {
			return err
		}
		if current, err := fs.ReadFile(p.tree(), name); err != nil || string(current) != original {
			found.fault(name, "was edited or removed after it landed in %.10s, and databases that ran it would be refused\n"+
				"restore it and add a migration; if that commit is only yours, amend it", landed[name])
		}
	}
	return nil
}
