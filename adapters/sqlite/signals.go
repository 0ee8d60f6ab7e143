package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"

	"github.com/tarnmem/tarn/ports"
)

// signals are writes to one-byte files, in a folder that the first listener
// makes beside the database.
type signals struct{ db *database }

func (db *database) Signals() ports.Signals { return signals{db} }

func (s signals) folder(topic ports.Topic) string {
	return filepath.Join(s.db.beside("-signals"), string(topic))
}

func (s signals) Send(_ context.Context, topic ports.Topic, all ...ports.Signal) error {
	return each(all, func(signal ports.Signal) error {
		file, err := os.OpenFile(filepath.Join(s.folder(topic), string(signal)), os.O_WRONLY|os.O_CREATE, 0o600)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // nobody has ever listened
		} else if err != nil {
			return err
		}
		_, err = file.WriteString("\n")
		return errors.Join(err, file.Close())
	})
}

func (s signals) Listen(ctx context.Context, topic ports.Topic, ready func(), heard func(ports.Signal)) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer func() { _ = watcher.Close() }()
	folder := s.folder(topic)
	if err := errors.Join(os.MkdirAll(folder, 0o700), watcher.Add(folder)); err != nil {
		return err
	}
	ready()
	for {
		select {
		case event := <-watcher.Events:
			if event.Name == folder {
				return fs.ErrNotExist
			}
			if event.Has(fsnotify.Create | fsnotify.Write) {
				heard(ports.Signal(filepath.Base(event.Name)))
			}
		case err := <-watcher.Errors:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
