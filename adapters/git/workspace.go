// Package git finds the project that a folder belongs to.
package git

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/gcfg/v2"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

// Locate names a folder's project after its repository's remote, else its first
// commit, else a folder. With a usual remote it reads one file and starts no
// process, since nearly every command calls it.
func Locate(ctx context.Context, folder string) (ports.Workspace, error) {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return ports.Workspace{}, err
	}
	repo, found := findRepository(folder)
	if !found {
		return ports.Workspace{Project: folderName(folder), Root: folder}, nil
	}
	return ports.Workspace{Project: repo.project(ctx), Root: repo.root}, ctx.Err()
}

type repository struct {
	root string
	// common is the git folder that all worktrees share.
	common string
}

func findRepository(folder string) (repository, bool) {
	for {
		gitDir := filepath.Join(folder, ".git")
		gitDir = follow(gitDir, "gitdir: ", gitDir) // a worktree's or a submodule's .git is a file
		if _, err := os.Stat(filepath.Join(gitDir, "HEAD")); err == nil {
			return repository{folder, follow(filepath.Join(gitDir, "commondir"), "", gitDir)}, true
		}
		parent := filepath.Dir(folder)
		if parent == folder {
			return repository{}, false
		}
		folder = parent
	}
}

// follow returns the path that a file holds, or otherwise if there is no such file.
func follow(file, prefix, otherwise string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return otherwise
	}
	path := strings.TrimPrefix(strings.TrimSpace(string(text)), prefix)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

func (r repository) project(ctx context.Context) ports.Project {
	remote, readable := r.remote()
	project, ok := memory.ProjectOfRemote(remote)
	// Only git knows what includes, and shorthands like gh:org/repo, stand for.
	if host, _, _ := strings.Cut(string(project), "/"); !readable || ok && !strings.Contains(host, ".") {
		project, ok = memory.ProjectOfRemote(cmp.Or(r.git(ctx, "ls-remote", "--get-url", "--", cmp.Or(remote, "origin")), remote))
	}
	if ok {
		return project
	}
	if commit := r.git(ctx, "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"); commit != "" {
		return ports.Project("commit:" + commit[:min(len(commit), 16)])
	}
	// Every worktree, and every clone of a path, gets the same folder's name.
	home := strings.TrimSuffix(filepath.Clean(cmp.Or(remote, r.common)), ".git")
	return folderName(home)
}

// remote returns the URL of origin, else of upstream, else of the first remote
// by name.
func (r repository) remote() (url string, readable bool) {
	config, err := os.Open(filepath.Join(r.common, "config"))
	if err != nil {
		return "", false
	}
	defer func() { _ = config.Close() }()
	urls, includes := map[string]string{}, false
	err = gcfg.ReadWithCallback(config, func(section, name, key, value string, _ bool) error {
		section = strings.ToLower(section)
		includes = includes || strings.HasPrefix(section, "include")
		if section == "remote" && strings.EqualFold(key, "url") && urls[name] == "" {
			urls[name] = value
		}
		return nil
	})
	for _, name := range append([]string{"origin", "upstream"}, slices.Sorted(maps.Keys(urls))...) {
		if urls[name] != "" {
			return urls[name], true
		}
	}
	return "", err == nil && !includes
}

// git returns a command's output, or "" where git is missing or has no answer.
func (r repository) git(ctx context.Context, args ...string) string {
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir = r.root
	output, err := command.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(output))
}

func folderName(folder string) ports.Project {
	name := strings.Trim(filepath.Base(folder), `/\`)
	return ports.Project(strings.ToValidUTF8(cmp.Or(name, "root"), "\uFFFD"))
}
