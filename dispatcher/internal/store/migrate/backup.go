package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/sqlite"
)

const (
	// incomingInfix is in the name of a backup that is still arriving, or unchecked.
	incomingInfix = ".incoming-"
	// restoreSuffix ends the name of a checked backup, which replaces the store as soon as that is free.
	restoreSuffix = ".restore"
)

// Backup copies a SQLite store of either format, which may be in use, to a file that must not exist.
// It refuses a store whose history is in two files.
func Backup(ctx context.Context, path, target string) error {
	if err := refuseConverting(ctx, path); err != nil {
		return err
	}
	if err := sqlite.Backup(ctx, path, target); err != nil {
		return err
	}
	// An upgrade may have begun since the first look.
	if err := refuseConverting(ctx, target); err != nil {
		return errors.Join(err, os.Remove(target))
	}
	return nil
}

func refuseConverting(ctx context.Context, path string) error {
	_, converting, err := inspect(ctx, path)
	if converting {
		return errConverting
	}
	return err
}

// Restore checks a backup and replaces a SQLite store with it, or does nothing. If a dispatcher holds the
// store it fails with sqlite.ErrInUse, or with mayWait leaves the backup for the next start and returns true.
func Restore(ctx context.Context, path string, backup io.Reader, mayWait bool) (waiting bool, err error) {
	if path, err = sqlite.Resolve(path); err != nil {
		return false, err
	}
	lock, err := sqlite.Lock(path)
	if waiting = mayWait && errors.Is(err, sqlite.ErrInUse); !waiting {
		if err != nil {
			return false, err
		}
		defer func() { err = errors.Join(err, lock.Close()) }()
	}
	if err := receive(ctx, path, backup); err != nil || waiting {
		return waiting, err
	}
	_, err = completeRestore(path)
	return false, err
}

// receive leaves a backup beside the store, under its final name only if it is sound.
func receive(ctx context.Context, path string, backup io.Reader) (err error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+incomingInfix)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sqlite.RemoveLogs(file.Name()), sqlite.Remove(file.Name())) }()
	_, err = io.Copy(file, backup)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("copying the backup beside the store: %w", err)
	}
	if err := checkBackup(ctx, file.Name()); err != nil {
		return fmt.Errorf("the backup cannot be restored, and the store is unchanged: %w", err)
	}
	return sqlite.Rename(file.Name(), path+restoreSuffix)
}

func checkBackup(ctx context.Context, path string) error {
	switch format, converting, err := inspect(ctx, path); {
	case err != nil:
		return fmt.Errorf("it is damaged, cut short or no SQLite file: %w", err)
	case format == 0:
		return errors.New("it is empty, or not a store of Entrega")
	case format > currentFormat:
		return fmt.Errorf("it has format %d, written by a newer Entrega; this one knows formats up to %d", format, currentFormat)
	case converting:
		return errors.New("it was copied in the middle of an upgrade, and lacks part of the history")
	}
	file, err := sqlite.OpenFile(path)
	if err != nil {
		return err
	}
	if err = file.CheckIntegrity(ctx); err != nil {
		err = fmt.Errorf("it is damaged: %w", err)
	}
	return errors.Join(err, file.Close())
}

// completeRestore needs the store's lock. The backup keeps its name until the last step, so the next start
// goes on where a kill has left off.
func completeRestore(path string) (restored bool, err error) {
	neighbours, err := os.ReadDir(filepath.Dir(path))
	if err != nil {
		return false, err
	}
	for _, file := range neighbours {
		if strings.HasPrefix(file.Name(), filepath.Base(path)+incomingInfix) {
			err = errors.Join(err, sqlite.Remove(filepath.Join(filepath.Dir(path), file.Name())))
		}
	}
	if _, statErr := os.Stat(path + restoreSuffix); err != nil || errors.Is(statErr, fs.ErrNotExist) {
		return false, err
	}
	if err := errors.Join(sqlite.RemoveLogs(path), sqlite.Remove(path+format1Suffix)); err != nil {
		return false, err
	}
	return true, sqlite.Rename(path+restoreSuffix, path)
}
