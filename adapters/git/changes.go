package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// historyPatience bounds the wait for git, in a repository of any size.
const historyPatience = 300 * time.Millisecond

// LastChanges implements [ports.LastChanges]. It looks at nothing outside root.
func LastChanges(ctx context.Context, root string, files []string, since time.Time) map[string]time.Time {
	ctx, cancel := context.WithTimeout(ctx, historyPatience)
	defer cancel()
	return lastChanges(ctx, root, files, since)
}

// A clone or a checkout writes files that have not changed, so for a recent file
// without edits, the last commit's time counts if it is the earlier one.
func lastChanges(ctx context.Context, root string, files []string, since time.Time) map[string]time.Time {
	changes := make(map[string]time.Time, len(files))
	var recent []string
	for _, file := range files {
		if !filepath.IsLocal(file) {
			changes[file] = time.Time{}
		} else if info, err := os.Lstat(filepath.Join(root, file)); err == nil && info.IsDir() {
			changes[file] = time.Time{}
		} else if err == nil {
			if changes[file] = info.ModTime(); info.ModTime().After(since) {
				recent = append(recent, file)
			}
		}
	}
	if len(recent) == 0 {
		return changes
	}
	ask := func(args ...string) []string {
		output := repository{root: root}.git(ctx, slices.Concat([]string{"--literal-pathspecs"}, args, []string{"--"}, recent)...)
		return strings.Split(output, "\x00")
	}
	// Each tracked file comes after an H, and again after a C if it is edited.
	listed, committed := ask("ls-files", "-z", "-t", "--cached", "--modified"), map[string]time.Time{}
	recent = slices.DeleteFunc(recent, func(file string) bool {
		return !slices.Contains(listed, "H "+file) || slices.Contains(listed, "C "+file)
	})
	if len(recent) == 0 {
		return changes
	}
	staged := ask("diff", "--cached", "-z", "--name-only")
	var at time.Time
	for _, field := range ask("log", "-z", "--name-only", "--format=/%ct", "--since="+since.Format(time.RFC3339)) {
		if seconds, isTime := strings.CutPrefix(field, "/"); isTime {
			unix, _ := strconv.ParseInt(seconds, 10, 64)
			at = time.Unix(unix, 0)
		} else if file := strings.TrimPrefix(field, "\n"); at.After(committed[file]) {
			committed[file] = at
		}
	}
	for _, file := range recent {
		if ctx.Err() == nil && !slices.Contains(staged, file) && committed[file].Before(changes[file]) {
			changes[file] = committed[file]
		}
	}
	return changes
}
