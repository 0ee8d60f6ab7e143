// Command withpostgres runs a command beside PostgreSQL servers that package
// testdb shares, and first installs the versions that are missing.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/test/testdb"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: withpostgres COMMAND [ARGUMENT...]")
	}
	if err := runBesideServers(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func runBesideServers(command []string) error {
	if os.Getenv(testdb.ServersVariable) != "" {
		return run(command...)
	}
	installations, err := install()
	if err != nil {
		return err
	}
	servers, pairs := make([]*testdb.Server, len(installations)), make([]string, len(installations))
	var starts errgroup.Group
	for i, installation := range installations {
		log.Printf("PostgreSQL %d: %s", installation.Version, installation.Bin)
		starts.Go(func() (err error) {
			if servers[i], err = installation.Start(context.Background(), nil); err == nil {
				pairs[i] = installation.Name() + "=" + servers[i].URL()
			}
			return err
		})
	}
	if err := errors.Join(starts.Wait(), os.Setenv(testdb.ServersVariable, strings.Join(pairs, " "))); err != nil {
		return err
	}
	err = run(command...)
	for _, server := range servers {
		err = errors.Join(err, server.Close())
	}
	return err
}

func install() ([]testdb.Installation, error) {
	found, _ := testdb.Installations()
	for _, version := range testdb.TestedVersions {
		if slices.ContainsFunc(found, func(i testdb.Installation) bool { return i.Version == version }) {
			continue
		}
		err := run("micromamba", "create", "--yes", "--quiet", "--prefix", testdb.CachePrefix(version),
			"--override-channels", "--channel", "conda-forge", fmt.Sprintf("postgresql=%d", version))
		if err != nil {
			log.Printf("PostgreSQL %d is not installed, so it goes untested: %v", version, err)
		}
	}
	if _, err := testdb.Installations(); err != nil {
		if err := installSystemPackage(); err != nil {
			log.Printf("cannot install the system's PostgreSQL package: %v", err)
		}
	}
	return testdb.Installations()
}

func installSystemPackage() error {
	switch {
	case isOnPath("brew") && os.Geteuid() != 0:
		return run("brew", "install", "postgresql@16", "postgresql@18")
	case os.Geteuid() != 0:
		return errors.New("that needs root")
	case isOnPath("dnf"):
		return run("dnf", "install", "--assumeyes", "postgresql-server")
	}
	return run("sh", "-c", "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes postgresql")
}

func isOnPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func run(words ...string) error {
	command := exec.Command(words[0], words[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return command.Run()
}
