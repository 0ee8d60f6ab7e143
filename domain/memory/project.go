package memory

import (
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// Hosts under which a service also takes SSH.
var sshHosts = map[string]string{
	"ssh.github.com":       "github.com",
	"altssh.gitlab.com":    "gitlab.com",
	"altssh.bitbucket.org": "bitbucket.org",
	"ssh.dev.azure.com":    "dev.azure.com",
}

// ProjectOfRemote returns host/path for every spelling of a git remote, without
// user, password or port. A remote that is a path on this machine has none.
func ProjectOfRemote(remote string) (ports.Project, bool) {
	remote = strings.ToLower(strings.TrimSpace(remote))
	scheme, rest, isURL := strings.Cut(remote, "://")
	if !isURL {
		rest = remote
	}
	if isAbsolute(remote) || strings.HasPrefix(remote, ".") || scheme == "file" && isURL {
		return "", false
	}
	// A password may hold any character, so all before the last @ goes.
	rest = rest[strings.LastIndex(rest, "@")+1:]
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	hostEnd := strings.IndexByte(rest, ']') + 1 // past an IPv6 address
	host, path := rest, ""
	if end := strings.IndexAny(rest[hostEnd:], ":/"); end >= 0 {
		host, path = rest[:hostEnd+end], rest[hostEnd+end:]
	}
	path, hasColon := strings.CutPrefix(path, ":")
	if host == "" || !isURL && !hasColon {
		return "", false
	}
	if isURL && hasColon {
		_, path, _ = strings.Cut(path, "/")
	}
	path = strings.TrimSuffix(strings.Trim(path, "/"), ".git")
	if web, ok := sshHosts[host]; ok {
		host = web
	}
	if host == "dev.azure.com" {
		path = strings.Replace(strings.TrimPrefix(path, "v3/"), "/_git/", "/", 1)
	}
	path = strings.TrimPrefix(path, "scm/") // Bitbucket Server's, over HTTP only
	return ports.Project(strings.TrimSuffix(host+"/"+strings.Trim(path, "/"), "/")), true
}

// projectNamed reads the project of an import line: a name as export wrote it,
// a remote, or a folder.
func projectNamed(name string, here ports.Workspace) ports.Project {
	// A folder's name has no slash, and a remote's project no user or scheme.
	isRemote := strings.Contains(name, "://") || strings.Contains(name, "@") && strings.Contains(name, "/")
	switch {
	case name == "" || strings.TrimSuffix(name, "/") == here.Root:
		return here.Project
	case isAbsolute(name):
		return ports.Project(baseName(name))
	case isRemote:
		if project, ok := ProjectOfRemote(name); ok {
			return projectNamed(string(project), here)
		}
	}
	return ports.Project(name)
}
