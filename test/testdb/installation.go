package testdb

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// TestedVersions are the major versions of PostgreSQL that the suite is for.
var TestedVersions = []int{16, 18}

const oldestVersion = 15

// ErrNoPostgres says what to install.
var ErrNoPostgres = errors.New(`the tests need a PostgreSQL server's programs (16 and 18, or any from 15 on), and found none.
./test/run installs them if micromamba is on the PATH. Otherwise run one of:
  sudo apt-get install postgresql
  sudo dnf install postgresql-server
  brew install postgresql@16 postgresql@18
or put the folder that holds initdb and postgres on the PATH`)

// Installation is a folder with PostgreSQL's programs.
type Installation struct {
	Version int
	Bin     string
}

// Name is the name of the installation's [Engine].
func (i Installation) Name() string { return "postgres" + strconv.Itoa(i.Version) }

// CachePrefix is where ./test/run installs a version.
func CachePrefix(version int) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "tarn-test", "postgresql-"+strconv.Itoa(version))
}

// Installations returns the tested versions that this machine has, oldest
// first. If it has none of them, it returns the newest that tarn accepts.
func Installations() ([]Installation, error) {
	var found []Installation
	for _, bin := range candidateFolders() {
		version := versionIn(bin)
		if version >= oldestVersion && !slices.ContainsFunc(found, func(i Installation) bool { return i.Version == version }) {
			found = append(found, Installation{version, bin})
		}
	}
	if len(found) == 0 {
		return nil, ErrNoPostgres
	}
	slices.SortFunc(found, func(a, b Installation) int { return a.Version - b.Version })
	newest := found[len(found)-1]
	if found = slices.DeleteFunc(found, func(i Installation) bool { return !slices.Contains(TestedVersions, i.Version) }); len(found) == 0 {
		return []Installation{newest}, nil
	}
	return found, nil
}

func candidateFolders() (folders []string) {
	for _, version := range TestedVersions {
		folders = append(folders, filepath.Join(CachePrefix(version), "bin"))
	}
	if program, err := exec.LookPath("postgres"); err == nil {
		folders = append(folders, filepath.Dir(program))
	}
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql@*/bin", "/usr/local/opt/postgresql@*/bin"} {
		matches, _ := filepath.Glob(pattern)
		folders = append(folders, matches...)
	}
	return folders
}

var majorVersion = regexp.MustCompile(`\d+`)

// versionIn returns 0 if bin holds no server.
func versionIn(bin string) int {
	banner, _ := exec.Command(filepath.Join(bin, "postgres"), "--version").Output()
	version, _ := strconv.Atoi(string(majorVersion.Find(banner)))
	return version
}
