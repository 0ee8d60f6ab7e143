package git

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// LocatePast implements [capture.Locator]. A folder that is gone belongs to its
// recorded project, else to the repository around it, else to its own name.
func LocatePast(ctx context.Context, folder string, recorded ports.Project) (workspace ports.Workspace, firm bool) {
	if !filepath.IsAbs(folder) {
		return ports.Workspace{Project: cmp.Or(recorded, folderName(cmp.Or(folder, "unknown")))}, recorded != ""
	}
	resolved, err := filepath.EvalSymlinks(folder)
	if err != nil {
		resolved = folder
	}
	repo, found := findRepository(resolved)
	if !found || err != nil && recorded != "" {
		return ports.Workspace{Project: cmp.Or(recorded, folderName(resolved)), Root: folder}, recorded != ""
	}
	// A transcript spells its files as it does its folder, links and all.
	root := repo.root
	if below, ok := strings.CutPrefix(resolved, root); ok && strings.HasSuffix(folder, below) {
		root = strings.TrimSuffix(folder, below)
	}
	return ports.Workspace{Project: repo.project(ctx), Root: root}, true
}
