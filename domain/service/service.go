// Package service has the user's service manager keep `tarn serve local` running.
package service

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarnmem/tarn/ports"
)

// Why a service cannot be changed.
var (
	ErrManager = ports.NewError(ports.Invalid, "service_manager", "", "")
	ErrForeign = ports.NewError(ports.Conflict, "service_foreign", "", "move it away, or manage that service yourself")
	ErrValue   = ports.NewError(ports.Invalid, "service_value", "", "use a path without one")
	errFile    = ports.NewError(ports.Invalid, "service_file", "", "check its folder's permissions")
)

// mark tells tarn's own definitions from those that a user wrote.
const mark = "Written by `tarn service install`, which replaces it."

// A Definition is what the service runs.
type Definition struct {
	Command     []string // the program's absolute path, and its arguments
	Environment map[string]string
}

func (d Definition) variables() []string { return slices.Sorted(maps.Keys(d.Environment)) }

// A Manager is systemd or launchd, for one user.
type Manager interface {
	// File is where the definition belongs.
	File() string
	// Logs is a command that shows the service's log.
	Logs() string

	render(Definition) string
	// start runs what the file says, now and at each login, in place of what ran.
	start(ctx context.Context) error
	// stop undoes start, and succeeds for a service that is not running.
	stop(ctx context.Context) error
	// forget follows the removal of the file.
	forget(ctx context.Context) error
	running(ctx context.Context) bool
}

// Run runs a program to its end, and returns its output. An error includes it.
type Run func(ctx context.Context, program string, args ...string) (string, error)

// Files reads and writes small files. An absent one reads as "".
type Files interface {
	Read(path string) (string, error)
	Write(path, text string) error
	Remove(path string) error
}

// Status is how the service stands.
type Status struct {
	Installed bool   `json:"installed"`
	Running   bool   `json:"running"`
	File      string `json:"file"`
}

// Installer changes the user's one service.
type Installer struct {
	Manager Manager
	Files   Files
}

// Install starts the service, or restarts it as it is now defined. If the manager
// refuses, the file is as it was.
func (i Installer) Install(ctx context.Context, definition Definition) error {
	for _, value := range slices.AppendSeq(slices.Clone(definition.Command), maps.Values(definition.Environment)) {
		if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return ErrValue.Withf("%q has a character that a service's definition cannot hold", value)
		}
	}
	before, err := i.ownFile()
	if err != nil {
		return err
	}
	if err := i.put(i.Manager.render(definition)); err != nil {
		return err
	}
	if err = i.Manager.start(ctx); err != nil {
		if before == "" {
			_ = i.Manager.stop(ctx) // it may have come halfway
		}
		err = errors.Join(err, i.put(before))
	}
	return err
}

// Remove stops the service for good, and reports whether there was one.
func (i Installer) Remove(ctx context.Context) (bool, error) {
	if text, err := i.ownFile(); text == "" {
		return false, err
	}
	if err := i.Manager.stop(ctx); err != nil {
		return false, err
	}
	if err := i.put(""); err != nil {
		return false, err
	}
	return true, i.Manager.forget(ctx)
}

// Status changes nothing.
func (i Installer) Status(ctx context.Context) (Status, error) {
	text, err := i.read()
	return Status{Installed: text != "", Running: text != "" && i.Manager.running(ctx), File: i.Manager.File()}, err
}

func (i Installer) read() (string, error) {
	text, err := i.Files.Read(i.Manager.File())
	if err != nil {
		return "", errFile.Withf("cannot read %s", i.Manager.File()).Wrap(err)
	}
	return text, nil
}

func (i Installer) ownFile() (string, error) {
	text, err := i.read()
	if text != "" && !strings.Contains(text, mark) {
		return "", ErrForeign.Withf("%s was not written by tarn", i.Manager.File())
	}
	return text, err
}

// put removes the file for "".
func (i Installer) put(text string) (err error) {
	if text == "" {
		err = i.Files.Remove(i.Manager.File())
	} else {
		err = i.Files.Write(i.Manager.File(), text)
	}
	if err != nil {
		return errFile.Withf("cannot change %s", i.Manager.File()).Wrap(err)
	}
	return nil
}
